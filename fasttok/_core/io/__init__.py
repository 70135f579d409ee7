"""Kernels that scan records, and that move whole rows of ids."""
