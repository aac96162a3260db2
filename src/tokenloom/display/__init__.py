"""Draws tokens for a terminal or a page. It knows boxes and panels, and nothing of tokenizers."""
