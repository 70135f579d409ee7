"""A fast, exact tokenizer: from raw text to training ids."""
