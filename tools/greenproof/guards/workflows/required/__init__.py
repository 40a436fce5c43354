"""`[[workflows.required]]`: the check arrives, from one job, and cannot pass for the wrong reason."""
