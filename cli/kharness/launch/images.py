"""Refuses an image whose format does not suit what the kernel does with it."""

from collections.abc import Sequence

from kharness.catalogue.variant import Stage
from kharness.core.errors import InputError
from kharness.devices.protocol import IMAGE_KINDS, Device, Sampler
from kharness.launch.binding import Call
from kharness.tensors.spec import Tensor


def require_fitting_images(device: Device, stage: Stage, calls: Sequence[Call]) -> None:
    """It may have to preprocess the source, which asks the device's compiler."""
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
        for name, problem in misfits:
            tensor = images[name]
            given = f"argument '{name}' is given '{tensor.name}', an image of {tensor.element}"
            raise InputError(f"{given}, but {problem}", tensor.place)
