"""Scripts that the program runs. Each stands alone, since the package need not be installed."""
