"""A transformers tokenizer that encodes and decodes with tokenloom."""
