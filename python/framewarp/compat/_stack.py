"""The frame stack of the stacks that have their own, with other attributes than Gymnasium's."""

from framewarp.wrappers import FrameStackObservation
from framewarp.wrappers._extras import WithExtras


class FrameStack(WithExtras, FrameStackObservation):
    _EXTRAS = ("stack_size", "padding_type", "padding_value", "obs_queue", "stacked_obs")
