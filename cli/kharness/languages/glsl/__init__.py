"""GLSL compute shaders."""
