"""Training with SentencePiece's options, pipeline and ids."""
