"""Writes expected.h and the tables that it names. c/repro.h describes their records."""

from collections.abc import Iterator, Sequence

import numpy as np

from kharness.languages.opencl.export.c_text import Names, ordinal, string
from kharness.languages.recording import CheckVerdict, Recording, Region
from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array, is_float


class ExpectedCode:
    def __init__(self, recording: Recording, buffers: Sequence[str], layout: int) -> None:
        """`buffers` are the C names of the recording's storage. `layout` counts from 1."""
        self.recording, self.buffers = recording, buffers
        self.files: dict[str, bytes] = {}
        self._names, self._folder = Names(), f"data{ordinal(layout)}"
        self._lines = [
            "// What is judged after each run. It is part of the file that includes it.\n"
        ]
        regions = [f"&{self._region('region', region)}" for region in recording.regions]
        checks = [f"&{self._check(check)}" for check in recording.checks]
        self._lines += _list("Region *const REGIONS", regions)
        self._lines += _list("Check *const CHECKS", checks)
        self._lines += _list("const char *const UNJUDGED", list(map(string, recording.unjudged)))
        self.files[f"expected{ordinal(layout)}.h"] = "\n".join(self._lines).encode()

    def _region(self, prefix: str, region: Region, seen: Sequence[Array] = ()) -> str:
        name = self._names.new(f"{prefix}_{region.name}_{region.part}")
        fields = {
            "name": string(region.name),
            "description": string(region.description),
            "buffer": f"&{self.buffers[region.storage]}",
            "type": _type(region.codec),
            "bits": str(region.codec.bits),
            "count": str(region.bits.size),
        }
        if region.shape is not None:
            axes = [*map(string, region.axes), *["NULL"] * len(region.shape)]
            pairs = (f"{{{axis}, {n}}}, " for axis, n in zip(axes, region.shape, strict=False))
            fields["axes"] = f"(const Axis[]){{{''.join(pairs)}{{NULL, 0}}}}"
        if region.rules:
            fields["rules"] = " | ".join(rule.name for rule in region.rules)
        runs = _runs(region)
        fields["run_count"] = str(runs[0].size)
        fields["places_file"] = self._table(f"{name}.places", *runs)
        if region.allowed:
            fields["allowed_file"] = self._table(f"{name}.allowed", *region.allowed)
        if seen and seen[0].size:
            fields["seen_file"] = self._table(f"{name}.seen", *seen)
        self._lines += _struct(f"Region {name}", fields)
        return name

    def _check(self, check: CheckVerdict) -> str:
        seen = [self._region("seen", one.region, (one.words, one.blamed)) for one in check.seen]
        name = self._names.new(f"check_{check.seen[0].region.name}")
        fields = {
            "text": string(check.text),
            "seen": f"(Region *[]){{{''.join(f'&{one}, ' for one in seen)}NULL}}",
            "rejects_untouched": _truth(check.rejects_untouched),
            "left_poison": _truth(check.left_poison),
        }
        if check.sightings:
            each = (f"{{{_truth(one.is_rejected)}, {one.unordered}}}" for one in check.sightings)
            fields["sighting_count"] = str(len(check.sightings))
            fields["sightings"] = f"(const Sighting[]){{{', '.join(each)}}}"
        self._lines += _struct(f"Check {name}", fields)
        return name

    def _table(self, name: str, *columns: Array) -> str:
        """Every field has 8 bytes, so that no machine pads a record."""
        wide = (np.ravel(one).astype("<f8" if one.dtype.kind == "f" else "<u8") for one in columns)
        file = f"{self._folder}/{name}"
        self.files[file] = np.stack([one.view("<u8") for one in wide], axis=1).tobytes()
        return string(file)


def _runs(region: Region) -> tuple[Array, Array, Array]:
    """The bit, the index and the length of each stretch of neighbouring values."""
    goes_on = (np.diff(region.bits) == region.codec.bits) & (np.diff(region.indices) == 1)
    starts = np.flatnonzero(np.append(True, ~goes_on))[: region.bits.size]
    return region.bits[starts], region.indices[starts], np.diff(starts, append=region.bits.size)


def _type(codec: Codec) -> str:
    is_signed = codec.range[0] < 0
    if codec.is_normalised:
        return "SNORM" if is_signed else "UNORM"
    if is_float(codec.dtype):
        return "BFLOAT" if codec.name == "bfloat16" else "FLOAT"
    return "SIGNED" if is_signed else "UNSIGNED"


def _truth(holds: bool) -> str:
    return "true" if holds else "false"


def _struct(declaration: str, fields: dict[str, str]) -> Iterator[str]:
    yield f"static {declaration} = {{"
    yield from (f"    .{key} = {value}," for key, value in fields.items())
    yield "};\n"


def _list(declaration: str, items: Sequence[str]) -> Iterator[str]:
    yield f"static {declaration}[] = {{"
    yield from (f"    {item}," for item in [*items, "NULL"])
    yield "};\n"
