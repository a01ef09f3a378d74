"""Built-in problem families, one module each."""
