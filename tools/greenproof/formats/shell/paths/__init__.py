"""Following every path through that tree, without running any of it."""
