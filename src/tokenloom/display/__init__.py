"""Draws tokens for a terminal or a page. It knows cells and panels, and nothing of tokenizers."""
