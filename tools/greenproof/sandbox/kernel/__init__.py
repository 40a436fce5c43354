"""The parent process of a run, and the kernel layer that it serves."""
