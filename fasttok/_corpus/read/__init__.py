"""Reading a stored corpus."""
