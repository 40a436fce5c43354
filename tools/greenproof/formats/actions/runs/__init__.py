"""What the jobs and steps of a workflow do, as statements about all runs that an event can start."""
