"""Devices behind the OpenGL API."""
