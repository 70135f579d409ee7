"""From text to a model. A trainer takes a `Spec` and returns one; it knows no `Tokenizer`.

The text is read once, and reduced to its distinct words with their counts (words.py, count.pyx).
Those are spelled in an alphabet (alphabet.py, spelling.pyx), and each folder here learns from that.
"""
