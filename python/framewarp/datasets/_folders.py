"""Finding a game's folder, and the numbered files in one."""

import os
import re
from pathlib import Path

_ENV_SUFFIX = re.compile(r"(noframeskip|deterministic)?-v\d+$")


def game_folder(parent: Path, game: str) -> Path:
    """The folder of `game` in `parent`: `space_invaders` finds `SpaceInvadersNoFrameskip-v4`."""
    if not isinstance(game, str):
        raise TypeError(f"game must be a string, got {game!r}")
    names = sorted(p.name for p in parent.iterdir() if p.is_dir() and not p.name.startswith("."))
    matches = [game] if game in names else [n for n in names if _plain(n) == _plain(game)]
    if not matches:
        raise ValueError(f"unknown game {game!r}; {parent} has: {', '.join(names) or 'no games'}")
    if len(matches) > 1:
        raise ValueError(f"game {game!r} could be any of {', '.join(matches)} in {parent}")
    return parent / matches[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _ENV_SUFFIX.sub("", name.lower()))


def numbered_files(folder: Path, suffix: str) -> dict[int, str]:
    """The names like `12<suffix>` in `folder`, by number. All else is a stray file."""
    found: dict[int, str] = {}
    for name in os.listdir(folder):
        stem = name[: -len(suffix)]
        if stem.isdecimal() and name[-len(suffix) :].lower() == suffix:
            other = found.setdefault(int(stem), name)
            if other != name:
                raise ValueError(f"{folder} has both {other} and {name}; remove one")
    return found
