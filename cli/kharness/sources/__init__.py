"""Kernel source text: includes, defines, preludes, line maps and batches."""
