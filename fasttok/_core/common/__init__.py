"""What kernels of every kind share: buffers, UTF-8, tables, tries, and the base types."""
