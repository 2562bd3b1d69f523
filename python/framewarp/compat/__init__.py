"""Other frameworks' Atari preprocessing, with their signatures and results, without importing them.

Each of `rllib`, `tianshou` and `dopamine` is a recipe for the frame skip, and says how the other
links of its chain differ from Stable-Baselines3's. Pickles and specs hold those links' names.
"""

from framewarp import _gymnasium as _gymnasium
from framewarp import _migrations
from framewarp.wrappers import FrameStackObservation
from framewarp.wrappers._attributes import WithAddedAttributes

_migrations.serve_gone_modules()


class FrameStack(WithAddedAttributes, FrameStackObservation):
    """The stack of the frameworks that have their own, with other attributes than Gymnasium's."""

    _fw_added_names = ("stack_size", "padding_type", "padding_value", "obs_queue", "stacked_obs")
