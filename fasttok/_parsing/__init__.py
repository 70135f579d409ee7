"""From a tokenizer's files to plain values. Models read their own files, so this lies below them."""
