"""The pytest plugin. It does nothing outside `greenproof run` unless the project has settings."""
