"""The space of what a Pipeline makes of a Box."""

from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp._native import Pipeline, to_float

Layout: TypeAlias = Literal["HW", "HWC", "CHW"]


def output_box(pipeline: Pipeline, box: Box, layout: Layout | None, wrapper: str) -> Box:
    """A trial run finds any mismatch now."""
    blank = np.zeros(box.shape, box.dtype)
    try:
        trial = pipeline(blank, blank if pipeline._pools else None, layout=layout, rng=0)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{wrapper} cannot serve {box}: {error}") from None

    if pipeline._only_moves_values:
        low, high = pipeline(box.low, layout=layout), pipeline(box.high, layout=layout)
    elif trial.dtype == np.uint8:
        return Box(0, 255, trial.shape, np.uint8)
    else:
        low, high = (
            np.full(trial.shape, end, trial.dtype) for end in _range(pipeline, box, layout)
        )
    return Box(low, high, trial.shape, trial.dtype.type)


def _range(pipeline: Pipeline, box: Box, layout: Layout | None) -> tuple[NDArray[Any], ...]:
    """The least and the most of depth or of floats: for all channels, or for each."""
    # Values that span the range, in a column for each channel.
    ends: NDArray[Any] = np.array([[box.low.min()], [box.high.max()]], np.float64)
    has_planes = layout == "CHW"
    for name, arguments in pipeline._steps():
        if name == "to_float":
            bytes_ = np.full((2, 1, len(arguments.get("mean", [0]))), 255, np.uint8)
            bytes_[0] = 0
            ends = to_float(bytes_, layout="HWC", **arguments)[:, 0]
        elif name in ("pad", "resize_with_pad"):
            ends = np.vstack([ends, np.full(ends.shape[1], arguments["value"])])
        elif name == "noise_lines":  # Their colours are from 0 to 1.
            ends = np.vstack([ends, np.zeros(ends.shape[1]), np.ones(ends.shape[1])])
        elif name == "channels_first" or (name == "grayscale" and not arguments["keep_dim"]):
            has_planes = name == "channels_first"
    shape = () if ends.shape[1] == 1 else (-1, 1, 1) if has_planes else (-1,)
    return np.nanmin(ends, 0).reshape(shape), np.nanmax(ends, 0).reshape(shape)
