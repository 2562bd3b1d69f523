"""The common operations and the presets, on real screens, on each back end."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cpuinfo
import cv2
import gymnasium as gym
import numpy as np
import PIL
from PIL import Image

import framewarp as fw
from benches import games, screens, versus
from benches.harness import Table, race
from benches.versus import Case, Frame, microseconds, resize_case, times

_SCREENS_PER_GAME = 4
_TURN_SECONDS = 0.001
_HEADLINES = {
    "Area, gray to 84x84": "Area resize, gray 210x160 to 84x84, against OpenCV",
    "Area, RGB to 84x84": "Area resize, RGB 210x160 to 84x84, against OpenCV",
    "`presets.SB3_84`": "Max, gray and resize, against NumPy and OpenCV",
    "`presets.DREAMER_64`": "DreamerV3's max and resize, against NumPy and Pillow",
}

#: Seconds per frame: ours, and the best peer's.
Timing = tuple[float, float]


@dataclass
class _Screens:
    by_game: dict[str, list[Frame]]
    tall_atari: list[Frame]
    doom: list[Frame]


def _gray(frame: Frame) -> Frame:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _area(frame: Frame) -> Frame:
    return cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA)


def _operations(rgb: list[Frame]) -> Iterator[Case]:
    gray = [_gray(frame) for frame in rgb]
    yield resize_case("Area, gray to 84x84", gray, (84, 84), "area")
    yield resize_case("Area, RGB to 84x84", rgb, (84, 84), "area")
    yield resize_case("Area, RGB to 64x64", rgb, (64, 64), "area")
    yield resize_case("Linear, gray to 84x84", gray, (84, 84), "linear")
    yield Case("RGB to gray", rgb, lambda frame: fw.grayscale(frame), [_gray])


def _other_frames(real: _Screens) -> Iterator[Case]:
    for label, frames in [
        ("gray 210x160 to 84x84, noise", list(screens.noise(4, 210, 160))),
        ("gray 210x160 to 84x84, all ties", [screens.all_ties()]),
        ("gray 250x160 to 84x84", [_gray(frame) for frame in real.tall_atari]),
        ("RGB 240x320 to 84x84", real.doom),
    ]:
        yield resize_case(f"Area, {label}", frames, (84, 84), "area")


def _crop_80(frame: Frame) -> Frame:
    rgb = frame.astype(np.float32)
    gray = rgb[:, :, 0] * 0.299 + rgb[:, :, 1] * 0.587 + rgb[:, :, 2] * 0.114
    return gray[35:195][::2, ::2, None].astype(np.uint8)


def _bilinear(frame: Frame, side: int) -> Frame:
    return np.array(Image.fromarray(frame).resize((side, side), Image.Resampling.BILINEAR))


def _dreamer_gray(frame: Frame) -> Frame:
    gray: Frame = np.sum(frame * [0.299, 0.587, 1 - (0.299 + 0.587)], axis=2)
    return gray.astype(np.uint8)


def _recipes(rgb: list[Frame]) -> Iterator[Case]:
    previous = np.roll(rgb[0], 1, axis=0)
    dreamer_64, dreamer_96 = fw.presets.DREAMER_64, fw.presets.DREAMER_96
    sb3, cleanrl = fw.presets.SB3_84, fw.presets.CLEANRL_84
    yield Case(
        "`presets.SB3_84`",
        rgb,
        lambda frame: sb3(previous, frame),
        [lambda frame: _area(_gray(np.maximum(previous, frame)))],
    )
    yield Case(
        "`presets.CLEANRL_84`",
        rgb,
        lambda frame: cleanrl(previous, frame),
        [lambda frame: _gray(_area(np.maximum(previous, frame)))],
    )
    yield Case(
        "`presets.DREAMER_64`",
        rgb,
        lambda frame: dreamer_64(previous, frame),
        [lambda frame: _bilinear(np.maximum(previous, frame), 64)],
    )
    yield Case(
        "`presets.DREAMER_96`",
        rgb,
        lambda frame: dreamer_96(previous, frame),
        [lambda frame: _dreamer_gray(_bilinear(np.maximum(previous, frame), 96))],
    )
    yield Case("`presets.CROP_80`", rgb, fw.presets.CROP_80, [_crop_80])
    yield Case(
        "`presets.PINBALL_84`",
        rgb,
        fw.presets.PINBALL_84,
        [lambda frame: _area(_gray(cv2.copyMakeBorder(frame, 20, 20, 0, 0, cv2.BORDER_CONSTANT)))],
    )
    env: gym.Env[Frame, int] = gym.Env()
    env.observation_space = gym.spaces.Box(0, 255, rgb[0].shape, np.uint8)
    yield Case(
        '`grayscale(formula="gymnasium")`',
        rgb,
        lambda frame: fw.grayscale(frame, formula="gymnasium"),
        [gym.wrappers.GrayscaleObservation(env).observation],
    )


def _views(real: _Screens) -> Iterator[Case]:
    warp = fw.Pipeline().grayscale().resize((84, 84))
    views: dict[str, Callable[[Frame], Frame]] = {
        "contiguous": lambda frame: frame,
        "upside down": lambda frame: frame[::-1],
        "mirrored": lambda frame: frame[:, ::-1],
        "channels reversed": lambda frame: frame[..., ::-1],
        "RGB of RGBA": lambda frame: np.dstack([frame, frame[..., 0]])[..., :3],
        "channels first in memory": lambda f: f.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        "transposed": lambda frame: frame.swapaxes(0, 1).copy().swapaxes(0, 1),
    }
    screen = real.by_game["MsPacman"][0]
    for label, view in views.items():
        yield Case(f"View, {label}", [view(screen)], warp, [lambda f: _area(_gray(f))])


def _time_games(real: _Screens, only: str | None) -> dict[str, dict[str, Timing]]:
    timings: dict[str, dict[str, Timing]] = defaultdict(dict)
    for game, rgb in real.by_game.items():
        for case in versus.chosen([*_operations(rgb), *_recipes(rgb)], only):
            timings[case.label][game] = case.measure(0, _TURN_SECONDS)
    return timings


def _games_table(real: _Screens, only: str | None) -> Table:
    runs = {name: versus.on_backend(name, _time_games, real, only) for name in versus.backends()}
    best = next(iter(runs))
    table = Table(
        "Operations and presets on 26 games",
        f"On one thread of {cpuinfo.get_cpu_info()['brand_raw']}, with the Python call and the "
        f"output's allocation included. Each of the Atari-100k games gives {_SCREENS_PER_GAME} "
        "screens of random play, and each screen is timed while it is in the cache. Figures are "
        "geometric means over the games. Single operations run against `cv2.resize` and "
        "`cv2.cvtColor`, and the last row against Gymnasium's `GrayscaleObservation`. Presets run "
        "against their recipes in NumPy and OpenCV (`DREAMER`: NumPy and Pillow "
        f"{PIL.__version__}; `CROP_80`: NumPy alone). {versus.OPENCV_SETTINGS}",
        ["Work", "Before", f"framewarp, `{best}`", *(f"Speed-up, `{name}`" for name in runs)],
    )
    for label, by_game in runs[best].items():
        ours, theirs = map(statistics.geometric_mean, zip(*by_game.values(), strict=True))
        speed_ups = [
            games.summarise({game: peer / own for game, (own, peer) in run[label].items()})
            for run in runs.values()
        ]
        table.rows.append(
            [label, microseconds(theirs), microseconds(ours), *(f"{s:.1f}" for s in speed_ups)]
        )
        if label in _HEADLINES:
            table.headlines |= speed_ups[0].headline(_HEADLINES[label])
    return table


_GROUPS = {
    "Other frames": (
        _other_frames,
        f"The same method. The 250x160 screens are those of {', '.join(screens.ATARI_250)}, and "
        "the 240x320 ones ViZDoom's. In the frame of ties, every output pixel must be computed in "
        "OpenCV's float32 order. The last column is the time of `frame.copy()`.",
    ),
    "Views": (
        _views,
        "Gray and area resize to 84x84 of a 210x160 RGB view, as one Pipeline, against "
        "`cv2.cvtColor` and `cv2.resize` on the same view.",
    ),
}


def _time_group(
    group: str, real: _Screens, only: str | None
) -> dict[str, tuple[float, float, float]]:
    return {
        case.label: (*case.measure(0.2), race({"copy": case.frames[0].copy}, 0)["copy"])
        for case in versus.chosen(_GROUPS[group][0](real), only)
    }


def _group_table(group: str, real: _Screens, only: str | None) -> Table:
    names = versus.backends()
    runs = [versus.on_backend(name, _time_group, group, real, only) for name in names]
    ratios = [f"Speed-up, `{name}`" for name in names]
    columns = ["Work", "Before", f"framewarp, `{names[0]}`", *ratios, "Copy"]
    table = Table(group, _GROUPS[group][1], columns)
    for label, (ours, theirs, copy) in runs[0].items():
        speed_ups = [times(run[label][1] / run[label][0]) for run in runs]
        table.rows.append(
            [label, microseconds(theirs), microseconds(ours), *speed_ups, microseconds(copy)]
        )
    return table


def tables(only: str | None = None) -> Iterator[Table]:
    by_game = {game: screens.played(game, _SCREENS_PER_GAME) for game in games.ATARI_100K}
    real = _Screens(by_game, screens.atari(screens.ATARI_250), screens.doom())
    for table in _games_table(real, only), *(_group_table(group, real, only) for group in _GROUPS):
        if table.rows:
            yield table
