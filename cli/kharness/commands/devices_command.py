"""`kharness devices`."""

import click

from kharness.core.results import Exit
from kharness.devices.protocol import choose
from kharness.devices.registry import APIS, SANITIZERS
from kharness.execution.pool import devices_of
from kharness.report.terminal import make_console, say


@click.command("devices")
def command() -> None:
    """List the devices, or say what to install.

    \b
    Example:
      kharness devices
    """
    console = make_console()
    found = devices_of(APIS)
    for api, devices in found.items():
        if isinstance(devices, str):
            say(console, f"{api}: unusable: {devices}", "yellow")
            continue
        for device in devices:
            marks = ["GPU" if device.is_gpu else "CPU"]
            if device == choose(devices, ()):
                marks.append("for --sanitize" if api in SANITIZERS.values() else "default")
            say(console, f"{device.id:<11}{device.name}  [{', '.join(marks)}]")
            say(console, f"{'':<11}{device.driver}", "dim")
            if device.subgroup_sizes:
                sizes = ", ".join(map(str, device.subgroup_sizes))
                say(console, f"{'':<11}subgroups of {sizes}", "dim")
    raise SystemExit(
        Exit.NOTHING_RAN if all(isinstance(d, str) for d in found.values()) else Exit.OK
    )
