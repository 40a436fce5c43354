"""Reading bash, PowerShell and cmd scripts into one kind of tree."""
