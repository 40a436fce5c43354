"""Fakes and faults for users' tests."""
