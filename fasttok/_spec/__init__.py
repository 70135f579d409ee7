"""A tokenizer as immutable values: its `spec`, its `added_tokens` and its `config`; the `lexicon` reads them."""
