"""tiktoken's kind of BPE, in which a token's rank is its id, and the three files that hold it."""
