"""Runs variants: in a worker, on a pool of workers, or on a cluster."""
