"""Whole tokenizers from text: ``train``, ``extend`` and ``prune``, and the folder that they write."""
