"""Spawned processes, deadlines and restarts, and the work done inside them."""
