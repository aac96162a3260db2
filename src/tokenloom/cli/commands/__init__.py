"""One module for each command, with a function `run` whose docstring is its help."""
