"""Rerunning a test under controlled changes, to name the cause of its flakiness."""
