"""Learning a Unigram model's pieces and scores."""
