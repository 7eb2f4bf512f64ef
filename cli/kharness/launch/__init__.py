"""Puts a variant on a device: builds it, binds its arguments and holds its memory."""
