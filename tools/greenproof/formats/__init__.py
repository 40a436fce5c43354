"""Other people's files as typed values with positions."""
