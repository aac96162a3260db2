"""SentencePiece's kind of vocabulary: pieces with a score and a kind."""
