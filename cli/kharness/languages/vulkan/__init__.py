"""GLSL for Vulkan, and ready-made SPIR-V."""
