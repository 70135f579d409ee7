"""Give a timing at least ten samples: with under seven, the rank test of `asv compare` can never pass."""
