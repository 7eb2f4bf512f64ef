"""Finds the commit that broke a kernel."""
