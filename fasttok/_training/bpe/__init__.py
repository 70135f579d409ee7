"""Learning merges, for BPE and WordPiece."""
