"""Parses what a model has sampled into content, reasoning and tool calls, by a grammar from its template.

`probes` renders tiny chats, from which `derive` and `derive_calls` make a `grammar`. `reader` and `calls`
read marked text (see `marked_text`) by it, and `parser` checks the grammar and turns ids into that text.
"""
