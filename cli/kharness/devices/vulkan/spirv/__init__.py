"""Reads and writes SPIR-V, with no driver."""
