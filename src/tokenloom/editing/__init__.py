"""Changes to a tokenizer as data: each takes a Spec and gives another."""
