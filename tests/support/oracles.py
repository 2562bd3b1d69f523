"""What each step must give, computed with OpenCV, Pillow, Gymnasium and NumPy.

A step is (name, keyword arguments), as a Pipeline's method takes them. The operations here work
on one (height, width, channels) frame; `expected` deals with batches and layouts.
"""

import functools
import platform

import cv2
import gymnasium as gym
import numpy as np
from PIL import Image

import framewarp as fw

ON_X86 = platform.machine().lower() in ("x86_64", "amd64")
INTERPOLATION = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}
PILLOW_FILTERS = {
    f"pillow_{name}": Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos")
}
_GRAY_CODES = {
    ("rgb", 3): cv2.COLOR_RGB2GRAY,
    ("bgr", 3): cv2.COLOR_BGR2GRAY,
    ("rgb", 4): cv2.COLOR_RGBA2GRAY,
    ("bgr", 4): cv2.COLOR_BGRA2GRAY,
}


def assert_same(actual, wanted):
    """Equal in shape, dtype and every value."""
    assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
    if not np.array_equal(actual, wanted):
        np.testing.assert_array_equal(actual, wanted)


def opencv_resize(frame, size, method="area"):
    """`cv2.resize` with sizes as (height, width), and a channel axis that stays."""
    height, width = size
    shrinks = height <= frame.shape[0] and width <= frame.shape[1]
    try:
        result = cv2.resize(frame, (width, height), interpolation=INTERPOLATION[method])
    except cv2.error:
        if not (method == "area" and shrinks and frame.shape[2] > 4):
            raise
        # A fractional shrink takes at most 4 channels, and treats each by itself.
        planes = np.moveaxis(frame, 2, 0)
        result = np.dstack([opencv_resize(plane, size) for plane in planes])
    return result.reshape(height, width, *frame.shape[2:])


def pillow_resize(frame, size, method="pillow_bilinear", pillow=13):
    """`Image.resize`. It has no mode for most channel counts, and it premultiplies alpha."""
    if frame.ndim == 3 and frame.shape[2] != 3:
        planes = np.moveaxis(frame, 2, 0)
        return np.dstack([pillow_resize(plane, size, method, pillow) for plane in planes])
    image = Image.fromarray(np.ascontiguousarray(frame))
    if pillow == 12:
        image = image.resize((size[1], image.height), PILLOW_FILTERS[method])
    return np.array(image.resize(size[::-1], PILLOW_FILTERS[method]))


def local_opencv_is_the_measure(shape, size, method):
    """Off x86-64, OpenCV rounds linear and most shrinking area resizes in other ways."""
    grows = size[0] > shape[0] or size[1] > shape[1]
    return ON_X86 or method == "nearest" or (method == "area" and grows)


def resize(frame, size, method="area", pillow=13):
    if method in PILLOW_FILTERS:
        return pillow_resize(frame, size, method, pillow)
    if frame.dtype == np.float16:  # OpenCV's resize lacks it.
        return resize(frame.view(np.uint16), size, method).view(np.float16)
    if local_opencv_is_the_measure(frame.shape, size, method):
        return opencv_resize(frame, size, method)
    # test_golden.py ties this plain call to x86-64. Layouts and fusion must agree with it.
    return fw.resize(frame.copy(), size, method=method, layout="HWC")


def shorter_side_size(shape, length):
    return tuple(int(length * side / min(shape[:2])) for side in shape[:2])


def resize_shorter_side(frame, length, method="pillow_bilinear", pillow=13):
    return resize(frame, shorter_side_size(frame.shape, length), method, pillow)


def fitted_size(shape, size):
    ratio = max(shape[1] / size[1], shape[0] / size[0])
    return int(shape[0] / ratio), int(shape[1] / ratio)


def resize_with_pad(frame, size, method="pillow_bilinear", pillow=13, value=0):
    inner = resize(frame, fitted_size(frame.shape, size), method, pillow)
    rows, columns = np.subtract(size, inner.shape[:2])
    return pad(inner, rows // 2, rows - rows // 2, columns // 2, columns - columns // 2, value)


@functools.cache
def _gymnasium_grayscale():
    env = gym.Env()
    env.observation_space = gym.spaces.Box(0, 255, (2, 2, 3), np.uint8)
    return gym.wrappers.GrayscaleObservation(env)


def grayscale(frame, formula="opencv", order="rgb", keep_dim=True):
    if formula == "opencv":
        return cv2.cvtColor(frame, _GRAY_CODES[order, frame.shape[2]])[..., None]
    rgb = np.ascontiguousarray(frame[..., :3] if order == "rgb" else frame[..., 2::-1])
    if formula == "gymnasium":
        return _gymnasium_grayscale().observation(rgb)[..., None]
    if formula == "dreamer":
        weights = [0.299, 0.587, 1 - (0.299 + 0.587)]
        return np.sum(rgb * weights, axis=2, keepdims=True).astype(np.uint8)
    red, green, blue = np.moveaxis(rgb.astype(np.float32), 2, 0)
    return (red * 0.299 + green * 0.587 + blue * 0.114).astype(np.uint8)[..., None]


def crop(frame, top, left, height, width):
    return frame[top : top + height, left : left + width]


def center_crop(frame, size):
    top, left = (round((frame.shape[axis] - size[axis]) / 2) for axis in (0, 1))
    return crop(frame, top, left, *size)


def _integers(rng):
    return rng.randint if isinstance(rng, np.random.RandomState) else rng.integers


def random_crop(frames, rng, size):
    """Of a list of frames, with one draw for all."""
    choices = np.subtract(frames[0].shape[:2], size) + 1
    corners = _integers(rng)(0, choices, (len(frames), 2))
    return [crop(frame, *corner, *size) for frame, corner in zip(frames, corners, strict=True)]


def random_shift(frames, rng, pad):
    padded = [np.pad(frame, [(pad, pad), (pad, pad), (0, 0)], "edge") for frame in frames]
    return random_crop(padded, rng, frames[0].shape[:2])


def downsample(frame, step):
    rows, columns = np.broadcast_to(step, 2)
    return frame[::rows, ::columns]


def pad(frame, top=0, bottom=0, left=0, right=0, value=0):
    return np.pad(frame, [(top, bottom), (left, right), (0, 0)], constant_values=value)


def lookup(frame, table):
    return table[frame] if table.ndim == 1 else table[frame[..., 0]]


def to_float(frame, mean=0, std=1):
    return (frame.astype(np.float32) / np.float32(255) - np.float32(mean)) / np.float32(std)


def noise_lines(frame, rng, kind, width=5, color=(128, 0, 255)):
    draw = _integers(rng)
    ink = np.array([[color]], np.uint8)
    if frame.shape[2] == 1:
        ink = grayscale(ink)
    if frame.dtype == np.float32:
        ink = to_float(ink)
    result = frame.copy()
    if kind in ("vertical", "both"):
        start = draw(0, frame.shape[1] - width) if width < frame.shape[1] else 0
        result[:, start : start + width, :3] = ink
    if kind in ("horizontal", "both"):
        start = draw(0, frame.shape[0] - width) if width < frame.shape[0] else 0
        result[start : start + width, :, :3] = ink
    return result


_OPERATIONS = {
    operation.__name__: operation
    for operation in (
        *(resize, resize_shorter_side, resize_with_pad, crop, center_crop, downsample, pad),
        *(grayscale, lookup, to_float),
    )
}
_WINDOWS = {"random_crop": random_crop, "random_shift": random_shift}


def expected(steps, inputs, layout, rng=None):
    """The result of `steps` on one or two arrays of at least one frame."""
    batch = inputs[0].shape[: -len(layout)]
    to_hwc = {
        "HW": lambda f: f[..., None],
        "HWC": lambda f: f,
        "CHW": lambda f: f.transpose(1, 2, 0),
    }
    frames = [to_hwc[layout](array[index]) for array in inputs for index in np.ndindex(batch)]
    has_channel_axis, channels_first = layout != "HW", layout == "CHW"
    for name, arguments in steps:
        frames = [np.ascontiguousarray(frame) for frame in frames]
        if name == "max_pool":
            half = len(frames) // 2
            frames = list(map(np.maximum, frames[:half], frames[half:]))
        elif name == "channels_first":
            has_channel_axis = channels_first = True
        elif name == "noise_lines":
            frames = [noise_lines(frame, rng, **arguments) for frame in frames]
        elif name in _WINDOWS:
            frames = _WINDOWS[name](frames, rng, **arguments)
        else:
            frames = [_OPERATIONS[name](frame, **arguments) for frame in frames]
        if name == "grayscale" and not arguments.get("keep_dim"):
            has_channel_axis = channels_first = False
        elif name == "lookup" and arguments["table"].ndim == 2:
            has_channel_axis = True

    result = np.reshape(frames, batch + frames[0].shape)
    if not has_channel_axis:
        return result[..., 0]
    return np.moveaxis(result, -1, -3) if channels_first else result
