"""Devices behind the OpenCL API."""

import os

os.environ["PYOPENCL_NO_CACHE"] = "1"  # pyopencl reads it on import; kharness has its own cache
