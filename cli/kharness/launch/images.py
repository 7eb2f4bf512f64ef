"""Images whose formats do not suit what the kernel does with them.

Only a sure misfit is refused. A kernel may choose between uses, or leave an image alone, so any
other is run, and the misfit is then told with the result.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kharness.catalogue.variant import Stage
from kharness.core.errors import InputError
from kharness.devices.protocol import IMAGE_KINDS, Device, Sampler
from kharness.launch.binding import Call
from kharness.tensors.spec import Tensor


class Doubt(NamedTuple):
    text: str
    is_grave: bool
    """No use fits, so even a pass is sound only if the kernel has left the image alone."""


def image_doubts(device: Device, stage: Stage, calls: Sequence[Call]) -> Iterator[Doubt]:
    """Raises InputError for a sure misfit. It may have to ask the device's compiler."""
    program = stage.program
    for call in calls:
        images, samplers = {}, {}
        for parameter, value, *_ in call.arguments:
            if isinstance(value, Tensor) and parameter.kind in IMAGE_KINDS:
                images[parameter.name] = value
            elif isinstance(value, Sampler):
                samplers[parameter.name] = value
        if not images:
            return
        elements = {name: tensor.element for name, tensor in images.items()}
        misfits = program.language.image_misfits(device, program, stage.kernel, elements, samplers)
        for name, problem, has_no_fit, always_runs in misfits:
            tensor = images[name]
            given = f"argument '{name}' is given '{tensor.name}', an image of {tensor.element}"
            if has_no_fit and always_runs:
                raise InputError(f"{given}, but {problem}", tensor.place)
            text = f"{tensor.place}: {given}, but {problem}; if that runs, the result is undefined"
            yield Doubt(text, has_no_fit)
