"""The common operations and the presets, on real screens, on each back end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import gymnasium as gym
import numpy as np

import framewarp as fw
from benches import screens, versus
from benches.harness import Table, race
from benches.versus import Case, Frame, microseconds, resize_case, times

_HEADLINES = {
    "Area, gray 210x160 to 84x84": "Area resize, gray 210x160 to 84x84, against OpenCV",
    "Area, RGB 210x160 to 84x84": "Area resize, RGB 210x160 to 84x84, against OpenCV",
    "`presets.SB3_84`": "Max, gray and resize, against NumPy and OpenCV",
}


@dataclass
class _Screens:
    atari: list[Frame]
    tall_atari: list[Frame]
    doom: list[Frame]


def _gray(frame: Frame) -> Frame:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _area(frame: Frame) -> Frame:
    return cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA)


def _operations(real: _Screens) -> Iterator[Case]:
    rgb, gray = real.atari, [_gray(frame) for frame in real.atari]
    tall, noise = [_gray(frame) for frame in real.tall_atari], list(screens.noise(4, 210, 160))
    for label, frames, size in [
        ("gray 210x160 to 84x84", gray, (84, 84)),
        ("gray 210x160 to 84x84, noise", noise, (84, 84)),
        ("gray 210x160 to 84x84, all ties", [screens.all_ties()], (84, 84)),
        ("gray 250x160 to 84x84", tall, (84, 84)),
        ("RGB 210x160 to 84x84", rgb, (84, 84)),
        ("RGB 210x160 to 64x64", rgb, (64, 64)),
        ("RGB 240x320 to 84x84", real.doom, (84, 84)),
    ]:
        yield resize_case(f"Area, {label}", frames, size, "area")
    yield resize_case("Linear, gray 210x160 to 84x84", gray, (84, 84), "linear")
    yield Case("RGB to gray, 210x160", rgb, lambda frame: fw.grayscale(frame), [_gray])


def _crop_80(frame: Frame) -> Frame:
    rgb = frame.astype(np.float32)
    gray = rgb[:, :, 0] * 0.299 + rgb[:, :, 1] * 0.587 + rgb[:, :, 2] * 0.114
    return gray[35:195][::2, ::2, None].astype(np.uint8)


def _recipes(real: _Screens) -> Iterator[Case]:
    rgb, previous = real.atari, np.roll(real.atari[0], 1, axis=0)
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
    yield Case("`presets.CROP_80`", rgb, fw.presets.CROP_80, [_crop_80])
    yield Case(
        "`presets.PINBALL_84`",
        rgb,
        fw.presets.PINBALL_84,
        [lambda frame: _area(_gray(cv2.copyMakeBorder(frame, 20, 20, 0, 0, cv2.BORDER_CONSTANT)))],
    )
    env: gym.Env[Frame, int] = gym.Env()
    env.observation_space = gym.spaces.Box(0, 255, (210, 160, 3), np.uint8)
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
    for label, view in views.items():
        yield Case(f"View, {label}", [view(real.atari[2])], warp, [lambda f: _area(_gray(f))])


_GROUPS = {
    "Single operations": (
        _operations,
        "Against `cv2.resize` and `cv2.cvtColor`, on one thread, with the Python call and the "
        f"output's allocation included. {versus.OPENCV_SETTINGS} The frames are screens of "
        f"{', '.join(screens.ATARI_210)} (210x160); {', '.join(screens.ATARI_250)} (250x160); and "
        "ViZDoom (240x320). Each is timed while it is in the cache. In the frame of ties, every "
        "output pixel must be computed in OpenCV's float32 order. The last column is the time of "
        "`frame.copy()`.",
    ),
    "Recipes": (
        _recipes,
        "The same method, on the 210x160 screens. The presets run against their recipes in NumPy "
        "and OpenCV (`CROP_80`: NumPy alone), and the gray against Gymnasium's "
        "`GrayscaleObservation`.",
    ),
    "Views": (
        _views,
        "Gray and area resize to 84x84 of a 210x160 RGB view, as one Pipeline, against "
        "`cv2.cvtColor` and `cv2.resize` on the same view.",
    ),
}


def _measure(group: str, real: _Screens, only: str | None) -> dict[str, tuple[float, float, float]]:
    return {
        case.label: (*case.measure(0.2), race({"copy": case.frames[0].copy}, 0)["copy"])
        for case in versus.chosen(_GROUPS[group][0](real), only)
    }


def tables(only: str | None = None) -> Iterator[Table]:
    real = _Screens(
        screens.atari(screens.ATARI_210), screens.atari(screens.ATARI_250), screens.doom()
    )
    best, *others = versus.backends()
    for group, (_, method) in _GROUPS.items():
        measured = _measure(group, real, only)
        if not measured:
            continue
        elsewhere = [versus.on_backend(name, _measure, group, real, only) for name in others]
        ratios = [f"Speed-up, `{name}`" for name in (best, *others)]
        table = Table(group, method, ["Work", "Before", f"framewarp, `{best}`", *ratios, "Copy"])
        for label, (ours, theirs, copy) in measured.items():
            speed_ups = [times(run[label][1] / run[label][0]) for run in (measured, *elsewhere)]
            table.rows.append(
                [label, microseconds(theirs), microseconds(ours), *speed_ups, microseconds(copy)]
            )
            if label in _HEADLINES:
                table.headlines[_HEADLINES[label]] = theirs / ours
        yield table
