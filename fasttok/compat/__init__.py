"""The commonly used classes and calls of other tokenizer libraries, served by fasttok.

Change one line of a script, and the rest runs as it did::

    from fasttok.compat import tiktoken        # was: import tiktoken
    from fasttok.compat import sentencepiece as spm
    from fasttok.compat.tokenizers import Tokenizer

Each keeps its library's defaults, return types and kinds of error, and is documented there. What
fasttok lacks raises `NotImplementedError` with its name. None of them imports the library itself.
"""
