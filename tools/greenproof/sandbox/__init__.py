"""Isolation at run time: network, credentials and writes."""
