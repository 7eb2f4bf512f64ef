"""Trials on one variant, the causes of what they show, and diagnosis."""
