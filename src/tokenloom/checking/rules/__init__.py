"""Each rule is a function from a Subject to the faults that it finds there."""
