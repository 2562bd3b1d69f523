"""Plays real ALE games and saves them in the data sets' formats. The benchmark uses this too."""

import functools
import io
import struct
import zipfile
import zlib
from dataclasses import dataclass

import ale_py
import ale_py.roms
import cv2
import numpy as np
from PIL import Image


@dataclass
class Play:
    screens: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray

    def __getitem__(self, part):
        return Play(self.screens[part], self.actions[part], self.rewards[part])


@functools.cache
def play(rom, steps, skip=4):
    """Random play, with each action held for `skip` frames."""
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    ale = ale_py.ALEInterface()
    ale.setInt("random_seed", 1)
    ale.loadROM(str(ale_py.roms.get_rom_path(rom)))
    actions = np.random.default_rng(1).integers(18, size=steps)
    screens, rewards = np.empty((steps, *ale.getScreenRGB().shape), np.uint8), []
    for screen, action in zip(screens, actions.tolist(), strict=True):
        if ale.game_over():
            ale.reset_game()
        rewards.append(sum(ale.act(action) for _ in range(skip)))
        screen[...] = ale.getScreenRGB()
    screens.flags.writeable = False
    return Play(screens, actions, np.array(rewards))


def save_png(path, screen, mode="RGB"):
    """Through Pillow, as the data set's own recorder does."""
    image = Image.fromarray(screen)
    if mode == "RGBA":
        image.putalpha(Image.fromarray(screen[..., 1]))  # Blending with it would show.
    (image.quantize() if mode == "P" else image).save(path)


def trajectory_text(played, version):
    header = (
        "frame,reward,score,terminal, action"
        if version == 1
        else "frame,reward,score,terminal,action"
    )
    lines = ["db traj id : 2530", header]
    columns = zip(played.rewards, played.rewards.cumsum(), played.actions, strict=True)
    for frame, (reward, score, action) in enumerate(columns):
        last = frame == len(played.actions) - 1
        if version == 1:
            lines.append(f"{frame},{reward}, {score}, {last}, {action}")
        else:
            lines.append(f"{frame},{reward},{score},{last:d},{action}")
    return "\n".join(lines) + "\n"


def save_trajectory(root, game, number, played, *, version=2, mode="RGB", screens=None):
    texts, pngs = root / "trajectories" / game, root / "screens" / game / str(number)
    texts.mkdir(parents=True, exist_ok=True)
    pngs.mkdir(parents=True)
    (texts / f"{number}.txt").write_text(trajectory_text(played, version))
    for name, screen in enumerate(played.screens[:screens], 1 if version == 1 else 0):
        save_png(pngs / f"{name}.png", screen, mode)


def save_rollout(path, screens):
    """As the Atari Model Zoo: the observations are floats that are no multiples of 1/255."""
    gray = [cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255 for screen in screens]
    small = np.array([cv2.resize(frame, (84, 84)) for frame in gray])
    steps = np.arange(len(screens))
    observations = np.stack([small[np.maximum(steps - back, 0)] for back in (3, 2, 1, 0)], axis=-1)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The pickled entry stands for the keys that the loaders must leave alone.
    np.savez_compressed(path, observations=observations, frames=screens, info=np.array([{}]))
    return path


def claim_png_size(path, height, width):
    """Make a PNG's header claim another size, with a valid checksum."""
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


def npy_header(shape, descr):
    header = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def save_claims(path, shape, descr, *keys):
    """An `.npz` whose arrays are a header alone."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for key in keys:
            archive.writestr(f"{key}.npy", npy_header(shape, descr))
    return path
