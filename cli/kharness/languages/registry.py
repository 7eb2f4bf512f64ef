"""The language that each back end takes."""

from functools import cache
from importlib import import_module
from typing import Literal

from kharness.languages.entries import entries
from kharness.languages.language import Language
from kharness.languages.lexer import without_comments, words_of

Backend = Literal["opencl", "gl", "vulkan"]
_CLASSES = {
    "opencl": ("opencl", "OpenClC"),
    "gl": ("glsl", "Glsl"),
    "vulkan": ("vulkan", "VulkanGlsl"),
}


@cache
def language_of(backend: str) -> Language:
    """Each is imported on demand, as most runs need one."""
    folder, name = _CLASSES[backend]
    found: Language = getattr(import_module(f"kharness.languages.{folder}.language"), name)()
    return found


def backend_for(text: str) -> str:
    """A guess, for drafting a catalogue."""
    from kharness.languages.glsl.dialect import vulkan_qualifier
    from kharness.languages.vulkan.ready_made import module_in

    if module_in(text):
        return "vulkan"
    if [entry.name for entry in entries(text)][:1] != ["main"]:
        return "opencl"
    return "vulkan" if vulkan_qualifier(words_of(without_comments(text))) else "gl"
