"""Changes to a tokenizer. Each takes a Spec or a Core, and gives another."""
