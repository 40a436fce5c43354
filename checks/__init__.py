"""The rule catalogue: a page per rule."""
