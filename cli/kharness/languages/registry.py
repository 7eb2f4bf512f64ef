"""The language that each back end takes."""

from typing import Literal

from kharness.languages.entries import entries
from kharness.languages.glsl.dialect import vulkan_qualifier
from kharness.languages.glsl.language import Glsl
from kharness.languages.language import Language
from kharness.languages.lexer import without_comments, words_of
from kharness.languages.opencl.language import OpenClC
from kharness.languages.vulkan.language import VulkanGlsl
from kharness.languages.vulkan.ready_made import module_in

Backend = Literal["opencl", "gl", "vulkan"]
LANGUAGES: dict[str, Language] = {"opencl": OpenClC(), "gl": Glsl(), "vulkan": VulkanGlsl()}


def backend_for(text: str) -> str:
    """A guess, for drafting a catalogue."""
    if module_in(text):
        return "vulkan"
    if [entry.name for entry in entries(text)][:1] != ["main"]:
        return "opencl"
    return "vulkan" if vulkan_qualifier(words_of(without_comments(text))) else "gl"
