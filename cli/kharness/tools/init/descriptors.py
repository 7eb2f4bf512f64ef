"""The arguments that `convention: arm` binds."""

from collections import defaultdict
from collections.abc import Sequence

from kharness.languages.declarations import Slot
from kharness.launch.conventions import ARM_FIELD


def descriptors(slots: Sequence[Slot]) -> dict[str, dict[str, Slot]]:
    """By tensor, and then by field: `ptr`, `stride_y` and so on."""
    found: dict[str, dict[str, Slot]] = defaultdict(dict)
    for slot in slots:
        if match := ARM_FIELD.fullmatch(slot.name):
            field = match["other"] or match["size"] or f"{match['measure']}_{match['axis']}"
            found[match["tensor"]][field] = slot
    return {name: _bound(fields) for name, fields in found.items() if _is_descriptor(fields)}


def _is_descriptor(fields: dict[str, Slot]) -> bool:
    return "offset_first_element_in_bytes" in fields and ("ptr" in fields or "img" in fields)


def _bound(fields: dict[str, Slot]) -> dict[str, Slot]:
    """Sizes belong to a descriptor only as a whole set."""
    if fields.keys() >= set("whn"):
        return fields
    return {field: slot for field, slot in fields.items() if field not in set("cwhn")}
