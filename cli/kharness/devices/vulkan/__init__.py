"""Vulkan. Only `spirv/` and `glslc.py` can be imported where there is no driver."""
