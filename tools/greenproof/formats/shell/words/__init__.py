"""Working out words, numbers, patterns and tests on one path."""
