"""Byte-pair encoding. Start with `merge`, the priority-queue merger."""
