"""Finding a game's folder, and the numbered files in one."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

_ENV_SUFFIX = re.compile(r"(noframeskip|deterministic)?-v\d+$")


def exists(path: Path) -> bool:
    return _mode(path) != 0


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def _mode(path: Path) -> int:
    """0 where nothing is. From Python 3.14, `Path.exists` says that of a failing disk too."""
    try:
        return os.stat(path).st_mode
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return 0
        raise


def game_folder(parent: Path, game: str) -> Path:
    """The folder of `game` in `parent`: `space_invaders` finds `SpaceInvadersNoFrameskip-v4`."""
    if not isinstance(game, str):
        raise TypeError(f"game must be a string, got {game!r}")
    names = sorted(p.name for p in parent.iterdir() if not p.name.startswith(".") and is_folder(p))
    matches = [game] if game in names else [n for n in names if _plain(n) == _plain(game)]
    if not matches:
        raise ValueError(f"unknown game {game!r}; {parent} has: {', '.join(names) or 'no games'}")
    if len(matches) > 1:
        raise ValueError(f"game {game!r} could be any of {', '.join(matches)} in {parent}")
    return parent / matches[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _ENV_SUFFIX.sub("", name.lower()))


def numbered_names(folder: Path, suffix: str) -> Iterator[tuple[int, str]]:
    """The names like `12<suffix>` in `folder`, with their numbers. All else is a stray file."""
    for name in os.listdir(folder):
        stem = name[: -len(suffix)]
        if stem.isdecimal() and name[-len(suffix) :].lower() == suffix:
            yield int(stem), name


def numbered_files(folder: Path, suffix: str) -> dict[int, str]:
    """The one such name of each number."""
    found: dict[int, str] = {}
    for number, name in numbered_names(folder, suffix):
        if (other := found.setdefault(number, name)) != name:
            raise ValueError(f"{folder} has both {other} and {name}; remove one")
    return found


def is_within(path: Path, folder: Path) -> bool:
    """Whether `path`, which need not exist, is `folder` or lies in it, under any spelling."""
    real = path.resolve()
    return exists(folder) and any(
        exists(place) and os.path.samefile(place, folder) for place in (real, *real.parents)
    )
