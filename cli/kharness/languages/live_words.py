"""The code in use, as one device's compiler preprocesses it."""

from functools import lru_cache

from kharness.devices.protocol import BuildError, Device
from kharness.languages.lexer import Words
from kharness.languages.program import Program


def live_words(device: Device, program: Program, entry: str) -> list[str]:
    return [word for item in live_items(device, program, entry) for word in item]


@lru_cache(32)
def live_items(device: Device, program: Program, entry: str) -> tuple[Words, ...]:
    """The words of each item at file scope."""
    from kharness.languages.liveness import live_definitions  # most runs never need pcpp

    definitions = live_definitions(program, entry, predefined_macros(device, program))
    return tuple(definition.words for definition in definitions)


def expanded_words(device: Device, program: Program) -> list[str]:
    """Whether they are in use or not."""
    from kharness.languages.preprocessor import Preprocessor

    preprocessor = Preprocessor({**predefined_macros(device, program), **program.macros})
    return preprocessor.words_in(program.unit.text)


def predefined_macros(device: Device, program: Program) -> dict[str, str]:
    from kharness.languages.preprocessor import driver_macros

    return driver_macros(program, lambda probe: compiler_log(device, probe))


def compiler_log(device: Device, program: Program) -> str:
    try:
        return device.compile(program.text, program.options).log
    except BuildError as error:
        return str(error)
