"""Which branch of each `#if` a device's compiler takes. It is asked, so nothing is guessed."""

import re
from dataclasses import replace

from kharness.devices.protocol import Device
from kharness.languages.lexer import CONDITIONALS, OPENERS, tokens
from kharness.languages.program import Program

_SHAPING_PRAGMA = re.compile(r"OPENCL\s+EXTENSION|(push|pop)_macro")


def decided(device: Device, program: Program) -> Program:
    """The program with 0 or 1 for each condition, on the same lines. Raises BuildError.

    The directives are compiled alone, with an empty kernel in each branch. Each has an argument, as
    NVIDIA cannot build one without when it is asked for argument names.
    """
    text, probe = program.unit.text, [program.header]
    directives = [token for token in tokens(text) if token.is_directive]
    conditions = [token for token in directives if token.text in CONDITIONALS]
    if not conditions:
        return program
    for token in directives:
        if token.text != "#pragma" or _SHAPING_PRAGMA.match(token.operands):
            probe.append(f"{token.text} {token.operands}")
        if token.text in CONDITIONALS:
            probe.append(f"__kernel void kharness_at_{token.start}(int unused) {{}}")
    probe.append(
        "__kernel void kharness_end(int unused) {}\n"
    )  # a driver may refuse a program with none
    built = device.compile("\n".join(probe), program.options)
    device.release(built.program)
    for token in reversed(conditions):
        keyword = "#if" if token.text in OPENERS else "#elif"
        is_taken = f"kharness_at_{token.start}" in built.entries
        line_ends = "\n" * text.count("\n", token.start, token.end)
        text = f"{text[: token.start]}{keyword} {int(is_taken)}{line_ends}{text[token.end :]}"
    return replace(program, unit=replace(program.unit, text=text))
