"""Ranks the source lines that are most likely at fault for a failure."""
