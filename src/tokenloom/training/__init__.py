"""Makes a vocabulary from a corpus, and extends or prunes one. `tokenloom.trainer` is the way in."""
