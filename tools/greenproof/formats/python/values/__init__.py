"""What a Python expression can be, worked out across a project's modules without running any."""
