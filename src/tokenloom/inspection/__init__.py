"""What a tokenizer is, in plain words and counts: the content of `tokenloom info`."""
