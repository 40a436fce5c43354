"""CI guardrails for Python services: a green run proves something.

PYTEST_DONT_REWRITE
"""

__version__ = "0.2.0"
