"""A module per kind of file. Each adds the uses and builds that it sees to a `Found`."""
