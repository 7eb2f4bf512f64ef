"""Reduces a failure to its smallest variant."""
