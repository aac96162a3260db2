"""Makes a vocabulary from a corpus, and extends or prunes one. `tokenloom.training.api` is the way in."""
