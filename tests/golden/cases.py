"""The lines of hashes.txt as Python objects. tests/golden.rs reads them in the same way.

A line is `CRC-32 of the result, height x width x channels, pattern, steps...`.
"""

import zlib

import numpy as np


def scrambled(count, seed):
    """Bytes that look random, and are a pure function of their position."""
    x = (np.arange(count, dtype=np.uint32) + np.uint32(seed << 24)) * np.uint32(0x9E3779B1)
    x = (x ^ (x >> 15)) * np.uint32(0x85EBCA77)
    return (x >> 24).astype(np.uint8)


def paint(shape, pattern, seed):
    """`noise`; `dots:N`, 100 or 100 + N; or `bars:N`, the first row of `dots:N` repeated."""
    name, _, contrast = pattern.partition(":")
    values = scrambled(np.prod(shape), seed).reshape(shape)
    if name == "noise":
        return values
    dots = (values & 1) * np.uint8(contrast) + np.uint8(100)
    return dots if name == "dots" else dots[:1].repeat(shape[0], 0)


def _step(text):
    name, _, argument = text.partition(":")
    if name == "max":
        return "max_pool", {}
    if name == "gray":
        formula, order = argument.split(",")
        return "grayscale", {"formula": formula, "order": order, "keep_dim": True}
    if name == "pad":
        return "pad", {"top": int(argument), "bottom": int(argument)}
    if name == "pillow_12":
        return "resize", {"size": _numbers(argument), "method": "pillow_bilinear", "pillow": 12}
    return "resize", {"size": _numbers(argument), "method": name}


def _numbers(text):
    return tuple(int(number) for number in text.split("x"))


def parse(case):
    """The steps and the HWC inputs of a line without its hash."""
    shape, pattern, *steps = case.split()
    inputs = [paint(_numbers(shape), pattern, seed) for seed in range(1 + ("max" in steps))]
    return [_step(step) for step in steps], inputs


def digest(result):
    return f"{zlib.crc32(result.tobytes()):08x}"
