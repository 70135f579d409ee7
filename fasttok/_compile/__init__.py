"""Turn the rules that components state into the tables that kernels run."""
