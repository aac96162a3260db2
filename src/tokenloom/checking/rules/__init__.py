"""Each rule is a function from a Context to the diagnostics that it finds there. `registry` lists them."""
