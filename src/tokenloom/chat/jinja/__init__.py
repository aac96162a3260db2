"""Runs a chat template within limits, and notes who wrote each character of its output."""
