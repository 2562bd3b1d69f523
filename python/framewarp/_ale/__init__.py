"""All that framewarp knows of the Arcade Learning Environment and of the wrappers around it.

`choose` picks a player from `play`, which shows each frame to one of the classes in `frames`.
"""

from framewarp import _gymnasium as _gymnasium
from framewarp._ale.choose import (
    Path,
    PathName,
    blind,
    choose_path,
    choose_player,
    layers,
    observes_screen,
)
from framewarp._ale.emulator import (
    action,
    action_meanings,
    emulator,
    lives,
    make_for_preprocessing,
    register_games,
    screen_size,
    screens,
    skips_frames,
    warn_of_second_skip,
)

__all__ = [
    "Path",
    "PathName",
    "action",
    "action_meanings",
    "blind",
    "choose_path",
    "choose_player",
    "emulator",
    "layers",
    "lives",
    "make_for_preprocessing",
    "observes_screen",
    "register_games",
    "screen_size",
    "screens",
    "skips_frames",
    "warn_of_second_skip",
]
