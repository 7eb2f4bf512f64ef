"""The options of the commands that set two things side by side."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from kharness.commands.arguments import FILE, Command, running, selecting
from kharness.core.options import Options
from kharness.tools.compare.sides import Contrast


def contrasting(command: Command) -> Command:
    """As `selecting` and `running`, where some options may come twice; passes `contrast`."""

    @click.option(
        "--source",
        "sources",
        type=FILE,
        multiple=True,
        help="Use this file in place of the cases' source. Twice: one for each side.",
    )
    @click.option(
        "--rev",
        "revisions",
        metavar="REV",
        multiple=True,
        help="A git revision of the sources, against the work tree. Twice: one for each side.",
    )
    @wraps(command)
    def gather(
        options: Options,
        sources: tuple[Path, ...],
        revisions: tuple[str, ...],
        remotes: list[str | None],
        **given: Any,
    ) -> Any:
        contrast = Contrast(options.devices, sources, revisions, remotes).with_work_tree()
        return command(options=options, contrast=contrast, **given)

    return selecting(running(gather, has_sides=True, is_search=False), with_source=False)


def reword(command: click.Command, **helps: str | None) -> None:
    """Give shared options another help text, or with None hide them."""
    device = "Part of a device's name, its id, cpu or gpu. Twice: one for each side."
    remote = "adb[:SERIAL], ssh://[USER@]HOST[:PORT], local, or none. Twice: one for each side."
    texts = {"devices": device, "remotes": remote, **helps}
    for option in command.params:
        if isinstance(option, click.Option) and (name := option.name or "") in texts:
            option.help = texts[name]
            option.hidden = option.help is None
