"""Kernels that find where words start."""
