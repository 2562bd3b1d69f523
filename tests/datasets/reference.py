"""The loaders as one would write them with OpenCV and scikit-image, for clean files."""

import cv2
import numpy as np
import skimage.transform

from tests.support import oracles

PINBALL_ACTIONS = [0, 1, 2, 3, 4, 5, 3, 4, 3, 4, 6, 7, 8, 6, 7, 8, 7, 8]


def gray_84(rgb):
    return oracles.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None], (84, 84))[..., 0]


def pinball_84(rgb):
    return gray_84(np.pad(rgb, [(20, 20), (0, 0), (0, 0)]))


def read_rgb(path):
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def grand_challenge(
    root,
    game,
    *,
    quantile=1.0,
    split="all",
    stack_size=1,
    max_steps=None,
    warp=gray_84,
    action_map=range(18),
):
    trajectories = []
    for path in sorted((root / "trajectories" / game).glob("*.txt"), key=lambda path: path.name):
        rows = [line.split(",") for line in path.read_text().splitlines()[2:]][:max_steps]
        trajectories.append((path.stem, rows))
    trajectories.sort(key=lambda trajectory: sum(int(row[1]) for row in trajectory[1]))
    kept = trajectories[-int(quantile * len(trajectories)) :]
    cut = int(0.8 * len(kept))
    stacks, actions = [], []
    for name, rows in {"all": kept, "train": kept[:cut], "test": kept[cut:]}[split]:
        pngs = sorted((root / "screens" / game / name).glob("*.png"), key=lambda p: int(p.stem))
        frames = [warp(read_rgb(png)) for png in pngs[: len(rows)]]
        for end in range(stack_size, len(frames) + 1):
            stacks.append(frames[end - stack_size : end])
            actions.append(action_map[int(rows[end - 1][4])])
    return np.array(stacks), np.array(actions, np.int64)


def assert_samples(data, wanted):
    frames, actions = data.get_batch(range(len(data)))
    assert len(data) > 0
    oracles.assert_same(frames, wanted[0])
    oracles.assert_same(actions, wanted[1])


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def rollout(path, rgb):
    with np.load(path) as data:
        if not rgb:
            return data["observations"][..., 3:]
        frames = data["frames"] / 255.0
    return np.float32([skimage.transform.resize(frame, (84, 84), order=0) for frame in frames])


def with_lines(frame, kind, state):
    color = np.uint8([[[128, 0, 255]]])
    ink = (color if frame.shape[2] == 3 else cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)) / 255
    frame = frame.copy()
    if kind in ("vertical", "both"):
        left = state.randint(0, 84 - 5)
        frame[:, left : left + 5] = ink
    if kind in ("horizontal", "both"):
        top = state.randint(0, 84 - 5)
        frame[top : top + 5] = ink
    return frame


def pairs(frames, count, kind, state):
    for _ in range(count):
        window = frames[state.randint(0, len(frames) - 100) :][:100]
        first, second = window[state.randint(0, 49)], window[state.randint(50, 99)]
        yield np.stack([with_lines(first, kind, state), with_lines(second, kind, state)], axis=3)
