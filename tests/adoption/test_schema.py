"""The schema for editors accepts what kharness reads, and marks typos."""

import json

import pytest
from jsonschema import Draft202012Validator

from kharness.catalogue.document import parse_document, read_document
from support import ROOT, kharness


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(kharness("schema").stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def problems(validator, text):
    return [error.message for error in validator.iter_errors(parse_document(text, "k.yaml").data)]


@pytest.mark.parametrize("path", sorted(ROOT.glob("cases/*.yaml")), ids=lambda path: path.stem)
def test_bundled_catalogues_validate(validator, path):
    assert [error.message for error in validator.iter_errors(read_document(path).data)] == []


@pytest.mark.parametrize(
    "case",
    [
        "{tensors: {src: null}}",
        "{tensors: {src: {role: null, tolerance: {rtol: null}}}}",
        "{expect: {dst: null}, defines: null, glsl: null, stages: null}",
        "{params: {W: {max: 9}}}",
        "{name: 7, glsl: 430, expect: {dst: 0.5}}",
        "{tags: fast, where: W > 1, xfail: {reason: known}, requires: images}",
    ],
)
def test_nulls_partial_mappings_and_single_values_validate(validator, case):
    assert problems(validator, f"version: 1\nx-shared: [1]\ncases: [{case}]") == []


@pytest.mark.parametrize(
    "text",
    [
        "cases: []",
        "version: 3\ncases: []",
        "version: 1\ncases: null",
        "version: 1\nbackand: gl\ncases: []",
        "version: 1\ncases: [{backend: cuda}]",
        "version: 1\ncases: [{x-note: 1}]",
        "version: 1\ncases: [{tags: {a: 1}}]",
        "version: 1\ncases: [{xfail: {reasn: typo}}]",
        "version: 1\ncases: [{requires: {fp16: [1]}}]",
        "version: 1\ncases: [{stages: [{globl: [1]}]}]",
        "version: 1\ncases: [{tensors: {a: {paddng: []}}}]",
        "version: 1\ncases: [{tensors: {a: {role: ouput}}}]",
        "version: 1\ncases: [{tensors: {a: {tolerance: {rtoll: 1}}}}]",
        "version: 1\ncases: [{tensors: {a: {data: {special: [nen]}}}}]",
    ],
)
def test_typos_do_not(validator, text):
    assert problems(validator, text)
