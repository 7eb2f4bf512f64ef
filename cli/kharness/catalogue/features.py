"""The names under `requires` that kharness knows. Any other may be an extension's."""

import re
from collections.abc import Iterable

SUBGROUP_SIZE = "subgroup_size"
SUBGROUPS = "subgroups"


def respelling(lacking: Iterable[str]) -> str:
    """The tail of a skip's reason."""

    def bare(name: str) -> str:
        return re.sub("[-_ ]", "", name.lower()).removesuffix("s")

    known = {bare(name): name for name in ("fp16", "fp64", "images", SUBGROUPS, SUBGROUP_SIZE)}
    meant = (known[bare(name)] for name in lacking if known.get(bare(name), name) != name)
    return "".join(f"; did you mean '{name}'?" for name in meant)
