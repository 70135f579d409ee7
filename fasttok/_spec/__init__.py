"""A tokenizer as immutable values (`spec`, `added_tokens`, `config`), and a `lexicon` that reads them."""
