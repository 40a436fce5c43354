"""Decoding a cassette, and finding what must not be in it."""
