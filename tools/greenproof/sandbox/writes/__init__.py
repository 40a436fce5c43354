"""Which changes to the working tree are allowed, and who made the others."""
