"""Recorded HTTP traffic: its files, and the encodings of its bodies, each with the way back."""
