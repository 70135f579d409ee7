"""Compiled kernels. They run tables that the Python layers build, and hold no rules of their own."""
