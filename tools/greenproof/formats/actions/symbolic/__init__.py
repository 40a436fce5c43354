"""Reasoning about all runs at once.

A *statement*, such as "`test` fails", is true in some runs and false in others. It is a node of a boolean
circuit, written as an `int`. A *scenario* is one run. A `Choice` is a value that differs between runs, with
the statement under which it takes each option.
"""
