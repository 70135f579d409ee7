"""The Unigram model. Start with `lattice`."""
