"""Large camera frames: Pillow's filters against the fastest resizers, and the recipes on top."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import cv2
import cykooz_resizer as cykooz
import numpy as np
import torch
from PIL import Image
from torchvision import transforms

import framewarp as fw
from benches import cameras, versus
from benches.harness import Table, race
from benches.versus import Frame, microseconds, times

_Size = tuple[int, int]
_Calls = dict[str, Callable[[], object]]

_RESIZES = [
    ((256, 256), (224, 224)),
    ((480, 640), (168, 224)),
    ((512, 512), (96, 96)),
    ((720, 1280), (126, 224)),
    ((1080, 1920), (126, 224)),
]
#: Each filter, and fast_image_resize's name for it.
_FILTERS = {"bilinear": "bilinear", "bicubic": "catmull_rom"}
_SCENES = f"Two RGB frames each of {', '.join(cameras.SCENES)}, rendered at each size"


def _mean_times(shape: _Size, contenders: Callable[[Frame], _Calls]) -> list[dict[str, float]]:
    """For each scene, the seconds that each contender takes on a frame."""
    means = []
    for scene in cameras.SCENES:
        races = [race(contenders(frame), 0.1, 0.003) for frame in cameras.frames(scene, *shape)]
        means.append(_mean(races))
    return means


def _mean(runs: list[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.mean(run[name] for run in runs) for name in runs[0]}


def _label(shape: _Size, size: _Size) -> str:
    return "{}x{} to {}x{}".format(*shape, *size)


def _resizers(size: _Size, name: Any, frame: Frame) -> _Calls:
    method: Any = f"pillow_{name}"
    pillow = partial(Image.fromarray(frame).resize, size[::-1], Image.Resampling[name.upper()])
    ours = partial(fw.resize, frame, size, method=method)
    assert np.array_equal(ours(), np.asarray(pillow()))
    pixel = cykooz.PixelType.U8x3
    source = cykooz.ImageData(frame.shape[1], frame.shape[0], pixel, frame.tobytes())
    target = cykooz.ImageData(size[1], size[0], pixel)
    algorithm = cykooz.ResizeAlg.convolution(cykooz.FilterType[_FILTERS[name]])
    channels_last = torch.from_numpy(frame)[None].permute(0, 3, 1, 2)
    return {
        "framewarp": ours,
        "fast_image_resize": partial(
            cykooz.Resizer().resize, source, target, cykooz.ResizeOptions(algorithm)
        ),
        "PyTorch": partial(
            torch.nn.functional.interpolate, channels_last, size, mode=name, antialias=True
        ),
        "Pillow": pillow,
    }


def _lead(seconds: dict[str, float]) -> float:
    return min(seconds["fast_image_resize"], seconds["PyTorch"]) / seconds["framewarp"]


def _filters() -> Table:
    torch.set_num_threads(1)
    libraries = ", ".join(f"{n} {version(n)}" for n in ("cykooz.resizer", "torch", "Pillow"))
    table = Table(
        f"Pillow's filters on camera frames, `{fw.backend()}` back end",
        f"{_SCENES}, on one thread; {libraries}. Only framewarp gives Pillow's bytes. The "
        "speed-up is over the faster of fast_image_resize and PyTorch's antialiased uint8 "
        "`interpolate`. They and Pillow work on their own image types, with no conversion timed, "
        "and fast_image_resize reuses its output.",
        [
            *("Resize", "Filter", "framewarp", "fast_image_resize", "PyTorch", "Pillow"),
            *("Speed-up", "In the worst scene"),
        ],
    )
    leads = []
    for name in _FILTERS:
        for shape, size in _RESIZES:
            scenes = _mean_times(shape, partial(_resizers, size, name))
            seconds = _mean(scenes)
            leads.append(_lead(seconds))
            ratios = times(leads[-1]), times(min(map(_lead, scenes)))
            clocks = map(microseconds, seconds.values())
            table.rows.append([_label(shape, size), name, *clocks, *ratios])
    table.rows.append(["Geometric mean", *[""] * 5, times(statistics.geometric_mean(leads)), ""])
    return table


def _rows_read(method: str, height: int, new_height: int) -> Any:
    if method == "area":
        return slice(None)
    upper = np.floor((np.arange(new_height) + 0.5) * height / new_height - 0.5).astype(int)
    return np.unique(np.clip([upper, upper + 1], 0, height - 1))


def _against_reading(size: _Size, method: Any, frame: Frame) -> _Calls:
    versus.resize_case(method, [frame], size, method).check()
    opencv = partial(cv2.resize, frame, size[::-1], interpolation=versus.INTERPOLATION[method])
    versus.tune_opencv(opencv)
    return {
        "framewarp": partial(fw.resize, frame, size, method=method),
        "OpenCV": opencv,
        "reading": frame[_rows_read(method, len(frame), size[0])].max,
    }


def _opencv_methods() -> Table:
    table = Table(
        "Area and linear on camera frames",
        f"{_SCENES}. {versus.OPENCV_SETTINGS} Reading is NumPy's `max` of the rows that the "
        "resize needs, packed together: all for area, and two for each output row for linear.",
        ["Resize", "Method", "framewarp", "OpenCV", "Speed-up", "Reading", "Time over reading's"],
    )
    for method in ("area", "linear"):
        for shape, size in _RESIZES[-2:]:
            scenes = _mean_times(shape, partial(_against_reading, size, method))
            ours, opencv, reading = _mean(scenes).values()
            table.rows.append(
                [
                    *(_label(shape, size), method, microseconds(ours), microseconds(opencv)),
                    *(times(opencv / ours), microseconds(reading), times(ours / reading)),
                ]
            )
    return table


def _imagenet(frame: Frame) -> _Calls:
    chain = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    ours, theirs = partial(fw.presets.IMAGENET_224, frame), partial(chain, Image.fromarray(frame))
    assert np.array_equal(ours(), theirs().numpy())
    return {"framewarp": ours, "peer": theirs}


def _shifts(layout: Any) -> dict[str, float]:
    """Stacks of three colour frames, as DrQ-v2 samples them."""
    frames = [frame for scene in cameras.SCENES for frame in cameras.frames(scene, 256, 256)]
    stacks = np.resize(fw.resize(np.stack(frames), (84, 84)), (256, 3, 84, 84, 3))
    if layout == "CHW":
        stacks = np.ascontiguousarray(stacks.transpose(0, 1, 4, 2, 3).reshape(256, 9, 84, 84))
    else:
        stacks = np.ascontiguousarray(stacks.transpose(0, 2, 3, 1, 4).reshape(256, 84, 84, 9))
    shift = partial(fw.random_shift, stacks, 4, rng=np.random.default_rng(0), layout=layout)
    return race({"framewarp": shift, "peer": stacks.copy}, 1)


def _recipes() -> Table:
    torch.set_num_threads(1)
    table = Table(
        "Camera recipes",
        f"{_SCENES}, on one thread, with the output's allocation included; torchvision "
        f"{version('torchvision')} is handed a Pillow image. A stack is three 84x84 RGB frames.",
        ["Work", "Against", "framewarp", "The other", "Speed-up"],
    )
    imagenet = _mean(_mean_times((480, 640), _imagenet))
    rows = [("`IMAGENET_224` of 480x640", "torchvision's chain", imagenet)]
    for layout in ("CHW", "HWC"):
        rows.append((f"`random_shift` of 256 stacks, {layout}", "a copy", _shifts(layout)))
    for work, peer, seconds in rows:
        ratio = times(seconds["peer"] / seconds["framewarp"])
        table.rows.append([work, peer, *map(microseconds, seconds.values()), ratio])
    table.headlines["IMAGENET_224"] = imagenet["peer"] / imagenet["framewarp"]
    return table


def tables() -> Iterator[Table]:
    for backend in versus.backends():
        if backend != "portable" or backend == fw.backend():
            yield versus.on_backend(backend, _filters)
    yield _opencv_methods()
    yield _recipes()
