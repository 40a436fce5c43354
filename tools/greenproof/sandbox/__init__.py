"""Isolation at run time: network, credentials and writes.

`layer/` and what it imports load into every Python below a guard, even one without greenproof's
dependencies. They use only the standard library.
"""
