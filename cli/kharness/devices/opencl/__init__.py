"""Devices behind the OpenCL API."""
