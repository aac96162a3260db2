"""Measurements. Run `python -m benchmarks.speed` or `python -m benchmarks.growth` in the checkout."""
