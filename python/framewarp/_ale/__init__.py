"""All that framewarp knows of the Arcade Learning Environment and of the wrappers around it.

A `Skipper` follows a `Recipe`. It asks `choose` for a path, plays by one of the players in `play`,
and keeps the last two frames in one of the holders in `frames`.
"""

from framewarp import _gymnasium as _gymnasium
from framewarp._ale.choose import PathName, blind, inherits_step, layers
from framewarp._ale.emulator import (
    action,
    action_meanings,
    emulator,
    game_starts,
    lives,
    make_for_preprocessing,
    register_games,
    screens,
    skips_frames,
    warn_of_second_skip,
)
from framewarp._ale.recipe import Recipe
from framewarp._ale.skipper import Hooks, Skipper, observes_rgb

__all__ = [
    "Hooks",
    "PathName",
    "Recipe",
    "Skipper",
    "action",
    "action_meanings",
    "blind",
    "emulator",
    "game_starts",
    "inherits_step",
    "layers",
    "lives",
    "make_for_preprocessing",
    "observes_rgb",
    "register_games",
    "screens",
    "skips_frames",
    "warn_of_second_skip",
]
