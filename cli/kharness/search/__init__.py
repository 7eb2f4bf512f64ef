"""Fuzz, shrink, bisect, compare, mutate and bench: all clients of the ordinary runner."""
