"""A Pipeline's stored form: its steps, each a method name with that method's arguments."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from framewarp._native import Pipeline


# Pickles name this function, so it must keep its name and its module.
def rebuild(steps: Iterable[Sequence[Any]]) -> Pipeline:
    """The Pipeline whose `_steps()` these are. They may have been through JSON."""
    pipeline = Pipeline()
    for name, arguments in steps:
        if name.startswith("_") or name == "output_shape" or not hasattr(Pipeline, name):
            raise ValueError(f"unknown pipeline step {name!r}; is it from a later framewarp?")
        if name == "lookup":
            arguments = {"table": np.array(arguments["table"], np.uint8)}
        if name == "resize":
            arguments = {"pillow": 12, **arguments}
        pipeline = getattr(pipeline, name)(**arguments)
    return pipeline
