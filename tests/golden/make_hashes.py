"""Writes hashes.txt from OpenCV and Pillow. On x86-64: python -m tests.golden.make_hashes"""

import sys
from pathlib import Path

import cv2
import PIL

from tests.functions.arrays import area_denominator
from tests.golden.cases import digest, parse
from tests.support import oracles

TABLE = Path(__file__).with_name("hashes.txt")
FRACTIONAL = [
    *((height, 160, 84, 84) for height in (210, 214, 250)),
    *[(210, 160, 64, 64), (96, 96, 84, 84), (60, 320, 21, 84), (37, 131, 36, 67), (9, 7, 4, 3)],
    *[
        (30, 100, 10, 67),
        (50, 134, 20, 67),
        (20, 700, 3, 37),
        (3, 4001, 2, 4000),
        (4001, 3, 3999, 2),
    ],
]
WHOLE_FACTORS = [(2, 2), (1, 2), (2, 1), (3, 3), (4, 4), (2, 7), (8, 8), (2, 48), (2, 49), (49, 2)]
GROWING = [(64, 64, 84, 84), (21, 33, 42, 66), (40, 30, 17, 71), (9, 150, 20, 70), (1, 2, 49, 98)]


def _patterns(height, width, new_height, new_width):
    """Noise, and the pattern that makes half of the area means exact ties, if there is one."""
    across = area_denominator(width, new_width)
    both = across * area_denominator(height, new_height)
    ties = [
        f"{name}:{d // 2}"
        for name, d in [("dots", both), ("bars", across)]
        if d in range(2, 311, 2)
    ]
    return ["noise", *ties[:1]]


def _cases():
    whole = [(3 * down, 67 * across, 3, 67) for down, across in WHOLE_FACTORS]
    for sizes in FRACTIONAL + whole + GROWING:
        height, width, new_height, new_width = sizes
        size = f"{new_height}x{new_width}"
        # Emulators run this table too, so the larger frames get fewer channel counts.
        for channels in (1, 3) if height * width > 9000 else (1, 2, 3, 4, 5):
            shape = f"{height}x{width}x{channels}"
            for pattern in ["noise"] if sizes in GROWING else _patterns(*sizes):
                yield f"{shape} {pattern} area:{size}"
            yield f"{shape} noise linear:{size}"
            if sizes not in whole:
                yield f"{shape} noise nearest:{size}"
    for method in ("area", "linear", "nearest"):
        yield f"12x20x64 noise {method}:5x9"
    # Truncation dips on some neutral grays: on 111 for float32, and on 182 for Gymnasium.
    for formula, dots in [("opencv", 155), ("gymnasium", 82), ("float32", 11)]:
        for order in ("rgb", "bgr"):
            for channels in (3, 4):
                yield f"100x131x{channels} noise gray:{formula},{order}"
                yield f"9x131x{channels} dots:{dots} gray:{formula},{order}"
    yield "210x160x3 noise max gray:opencv,rgb area:84x84"
    yield "210x160x3 noise max area:84x84 gray:opencv,rgb"
    yield "210x160x3 noise pad:20 gray:opencv,rgb area:84x84"
    for height, width, new_height, new_width in FRACTIONAL[3:] + GROWING:
        for channels in 1, 3:
            for method in ("pillow_12", *oracles.PILLOW_FILTERS):
                yield f"{height}x{width}x{channels} noise {method}:{new_height}x{new_width}"
    # Enough taps for the low digits to wait, and enough rows to fill the widest strip.
    for channels, method in zip((1, 2, 3, 4, 5), 2 * [*oracles.PILLOW_FILTERS], strict=False):
        yield f"131x300x{channels} noise {method}:23x70"
    yield "250x160x3 noise max pillow_12:96x96 gray:dreamer,rgb"
    yield "100x131x4 noise gray:dreamer,bgr"


def lines():
    for case in _cases():
        yield f"{digest(oracles.expected(*parse(case), 'HWC'))} {case}"


if __name__ == "__main__":
    if not oracles.ON_X86:
        sys.exit("these are x86-64's results; make them on an x86-64 machine")
    sources = f"OpenCV {cv2.__version__} and Pillow {PIL.__version__}"
    header = f"# From {sources} on x86-64, by make_hashes.py. cases.py has the format."
    TABLE.write_text("\n".join([header, *lines()]) + "\n")
