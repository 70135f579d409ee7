"""Model inputs in the manner of `transformers`: templates, truncation, padding and their results."""
