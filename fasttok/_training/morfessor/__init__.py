"""Learning morphs by Morfessor Baseline."""
