"""Where a job keeps its unfinished work, so that any process can go on with it after any failure."""
