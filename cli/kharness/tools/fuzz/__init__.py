"""Looks for failures outside the sweep."""
