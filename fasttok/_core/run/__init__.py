"""The loops that drive the other kernels. Start with `encoder`."""
