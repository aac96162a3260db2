"""The tokenizer in the metadata of a GGUF model."""
