"""`kharness devices`."""

import click

from kharness.commands.arguments import one_remote, remote_option
from kharness.core.results import Exit
from kharness.devices.protocol import choose
from kharness.devices.registry import APIS, REMOTE_APIS, SANITIZERS
from kharness.execution.listing import devices_of
from kharness.report.terminal import make_console, say


@click.command("devices")
@remote_option
def command(remotes: tuple[str, ...]) -> None:
    """List the devices, or say what to install.

    \b
    Example:
      kharness devices
      kharness devices --remote ssh://board
    """
    console = make_console()
    remote = one_remote(remotes)
    found = devices_of(REMOTE_APIS if remote else APIS, remote)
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
