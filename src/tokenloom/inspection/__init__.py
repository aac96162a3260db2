"""What a tokenizer is and what it does to a text: the content of `info` and `show`."""
