"""Isolation at run time: network, credentials and writes.

`plan`, `ledger` and `destinations`, and all of `layer/`, load into every Python below a guard, even one
without greenproof's dependencies. They use only the standard library.
"""
