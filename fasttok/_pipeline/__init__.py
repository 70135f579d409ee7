"""A spec, compiled and run: from text to ids, and back."""
