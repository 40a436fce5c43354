"""Image references, and the files and commands that name them."""
