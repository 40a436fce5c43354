"""What builtins, text tools and other programs do on one path."""
