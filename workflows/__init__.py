"""CI templates that `greenproof init` writes."""
