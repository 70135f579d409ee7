"""Kernels that rewrite text."""
