"""What a stored corpus consists of: its formats, names and manifest."""
