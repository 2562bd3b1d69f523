"""Random chains of steps, with inputs that they accept."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import noise, seeds, views
from tests.support import oracles

RANDOM = ("random_crop", "random_shift", "noise_lines")
MOVES = (
    *("resize", "resize_shorter_side", "resize_with_pad", "crop", "center_crop", "downsample"),
    *("pad", "random_crop", "random_shift"),
)
FUNCTIONS = (*MOVES, "grayscale", "lookup", "noise_lines", "max_pool", "to_float")
STEPS = (*FUNCTIONS, "channels_first")
_ON_FLOATS = (*MOVES, "noise_lines", "channels_first")
_bytes = st.integers(0, 255)
_heights = st.integers(1, 24)
# Around one, two and four vectors of every back end.
_widths = st.integers(1, 70) | st.sampled_from([15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 131])


@dataclass
class Call:
    steps: list
    inputs: list
    layout: str
    seed: int

    @property
    def pipeline(self):
        pipeline = fw.Pipeline()
        for name, arguments in self.steps:
            pipeline = getattr(pipeline, name)(**arguments)
        return pipeline

    def rng(self):
        return (np.random.RandomState if self.seed % 2 else np.random.default_rng)(self.seed)

    def expected(self):
        return oracles.expected(self.steps, self.inputs, self.layout, self.rng())

    def fused(self, **options):
        return self.pipeline(*self.inputs, layout=self.layout, rng=self.rng(), **options)

    def one_by_one(self, **options):
        """The same steps through the functions. `options` go to each of them."""
        arrays, layout, rng = self.inputs, self.layout, self.rng()
        for name, arguments in self.steps:
            if name == "max_pool":
                arrays = [fw.max_pool(*arrays, **options)]
            elif name == "channels_first":
                arrays = [np.moveaxis(_as_hwc(array, layout), -1, -3) for array in arrays]
                layout = "CHW"
            elif name == "lookup" and arguments["table"].ndim == 2:
                arrays = [
                    fw.lookup(_as_hwc(a, layout)[..., 0], **arguments, **options) for a in arrays
                ]
                layout = "CHW" if layout == "CHW" else "HWC"
                arrays = [np.moveaxis(a, -1, -3) if layout == "CHW" else a for a in arrays]
            else:
                is_elementwise = name in ("lookup", "to_float") and not arguments.get("mean")
                extra = {} if is_elementwise else {"layout": layout}
                extra |= {"rng": rng} if name in RANDOM else {}
                arrays = [getattr(fw, name)(a, **arguments, **extra, **options) for a in arrays]
                if name == "grayscale" and not arguments["keep_dim"]:
                    layout = "HW"
        return arrays[0]


def _as_hwc(array, layout):
    if layout == "HW":
        return array[..., None]
    return np.moveaxis(array, -3, -1) if layout == "CHW" else array


def _accepts(name, channels, earlier):
    if "to_float" in earlier and name not in _ON_FLOATS:
        return False
    if name == "max_pool":
        return name not in earlier
    return channels in {"grayscale": (3, 4), "noise_lines": (1, 3, 4)}.get(name, (channels,))


def _new_length(length, anything):
    whole_factors = [length // k for k in (2, 3, 4, 1) if length % k == 0]
    return st.integers(1, length) | st.sampled_from(whole_factors) | anything


def _draw_method(draw, dtype):
    blending = ["area", "area", "linear", *oracles.PILLOW_FILTERS] if dtype == np.uint8 else []
    method = draw(st.sampled_from([*blending, "nearest"]))
    return {"method": method, "pillow": draw(st.sampled_from([13, 12]))}


def _values(dtype):
    if np.issubdtype(dtype, np.integer):
        return st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return st.floats(-65504, 65504) | st.sampled_from([np.nan, np.inf, -np.inf])


def _draw_step(draw, name, shape, dtype):
    """A step's arguments, and the (height, width, channels) that it leaves."""
    height, width, channels = shape
    if name == "resize":
        size = draw(_new_length(height, _heights)), draw(_new_length(width, _widths))
        return {"size": size, **_draw_method(draw, dtype)}, (*size, channels)
    if name == "resize_shorter_side":
        longest = max(1, 200 * min(height, width) // max(height, width))
        length = draw(st.integers(1, min(longest, 30)))
        size = oracles.shorter_side_size(shape, length)
        return {"length": length, **_draw_method(draw, dtype)}, (*size, channels)
    if name == "resize_with_pad":
        # No side may shrink to nothing.
        size = height // width + 1 + draw(_heights), width // height + 1 + draw(_widths)
        arguments = {"size": size, "value": draw(_values(dtype)), **_draw_method(draw, dtype)}
        return arguments, (*size, channels)
    if name in ("center_crop", "random_crop"):
        size = tuple(side - draw(st.integers(0, side - 1)) for side in (height, width))
        return {"size": size}, (*size, channels)
    if name == "random_shift":
        return {"pad": draw(st.integers(0, 5) | st.sampled_from([9, 20, 90]))}, shape
    if name == "to_float" and draw(st.booleans()):
        mean, std = (
            draw(number | st.lists(number, min_size=channels, max_size=channels))
            for number in (st.floats(-2, 2), st.floats(0.01, 3))
        )
        return {"mean": mean, "std": std}, shape
    if name == "grayscale":
        return {
            "formula": draw(st.sampled_from(["opencv", "gymnasium", "float32", "dreamer"])),
            "order": draw(st.sampled_from(["rgb", "bgr"])),
            "keep_dim": draw(st.booleans()),
        }, (height, width, 1)
    if name == "crop":
        top, left = draw(st.integers(0, height // 2)), draw(st.integers(0, width // 2))
        height -= top + draw(st.integers(0, height - top - 1))
        width -= left + draw(st.integers(0, width - left - 1))
        arguments = {"top": top, "left": left, "height": height, "width": width}
        return arguments, (height, width, channels)
    if name == "downsample":
        step = draw(st.integers(1, 4) | st.tuples(st.integers(1, 5), st.integers(1, 5)))
        return {"step": step}, oracles.downsample(np.empty(shape), step).shape
    if name == "pad":
        sides = {side: draw(st.integers(0, 6)) for side in ("top", "bottom", "left", "right")}
        height += sides["top"] + sides["bottom"]
        width += sides["left"] + sides["right"]
        return {**sides, "value": draw(_values(dtype))}, (height, width, channels)
    if name == "lookup":
        colours = draw(st.sampled_from([(), (3,), (1,), (2,), (4,), (7,)])) if channels == 1 else ()
        table = noise((256, *colours), draw(seeds))
        return {"table": table}, (height, width, *(colours or (channels,)))
    if name == "noise_lines":
        kind = draw(st.sampled_from(["both", "vertical", "horizontal", "none"]))
        room = {"vertical": width, "horizontal": height}.get(kind, min(height, width))
        color = draw(st.tuples(_bytes, _bytes, _bytes))
        return {"kind": kind, "width": draw(st.integers(1, room)), "color": color}, shape
    return {}, shape


@st.composite
def calls(draw, names=STEPS, min_steps=1, max_steps=6, batches=None, dtype=np.uint8):
    """A chain of the steps `names`, and input for it in any layout and arrangement."""
    channels = draw(
        st.sampled_from(
            [c for c in (3, 1, 4, 3, 1, 2, 5, 8) if any(_accepts(name, c, []) for name in names)]
        )
    )
    layout = draw(st.sampled_from(["HW", "HWC", "CHW"] if channels == 1 else ["HWC", "HWC", "CHW"]))
    shape = draw(_heights), draw(_widths), channels
    lengths = dict(zip("HWC", shape, strict=True))
    batch = draw(st.sampled_from(batches or [(), (), (1,), (3,), (2, 2), (2, 1, 2)]))

    steps = []
    for _ in range(draw(st.integers(min_steps, max_steps))):
        earlier = [name for name, _ in steps]
        name = draw(st.sampled_from([n for n in names if _accepts(n, shape[2], earlier)]))
        arguments, shape = _draw_step(
            draw, name, shape, np.float32 if "to_float" in earlier else dtype
        )
        steps.append((name, arguments))

    count = 1 + any(name == "max_pool" for name, _ in steps)
    inputs = [
        draw(views((*batch, *(lengths[axis] for axis in layout)), dtype)) for _ in range(count)
    ]
    return Call(steps, inputs, layout, draw(seeds))


def single_calls(name):
    """One function's call, in the layout that the function itself gives back."""
    return calls([name], max_steps=1).filter(
        lambda call: name != "lookup" or call.steps[0][1]["table"].ndim == 1 or call.layout != "CHW"
    )
