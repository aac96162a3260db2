"""The files that `pack` writes: their layouts and their manifest."""
