"""The code in use, as one device's compiler preprocesses it."""

from kharness.devices.protocol import BuildError, Device
from kharness.languages.program import Program


def live_words(device: Device, program: Program, entry: str) -> list[str]:
    from kharness.languages.liveness import live_definitions  # most runs never need pcpp

    definitions = live_definitions(program, entry, _predefined(device, program))
    return [word for definition in definitions for word in definition.words]


def expanded_words(device: Device, program: Program) -> list[str]:
    """Whether they are in use or not."""
    from kharness.languages.preprocessor import Preprocessor

    preprocessor = Preprocessor({**_predefined(device, program), **program.macros})
    return [word for word, _ in preprocessor.expand(program.unit.text)]


def _predefined(device: Device, program: Program) -> dict[str, str]:
    from kharness.languages.preprocessor import driver_macros

    def log_of(probe: Program) -> str:
        try:
            return device.compile(probe.text, probe.options).log
        except BuildError as error:
            return str(error)

    return driver_macros(program, log_of)
