"""The files that docs/datasets.md opens."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.recording import play, save_rollout, save_trajectory

pinball = play("video_pinball", 200)
for number in range(10):
    save_trajectory(Path("atari_v1"), "pinball", number, pinball[20 * number :][:20], version=1)

seaquest = play("seaquest", 110).screens
for name in ["a.npz", "b.npz"]:
    save_rollout(Path("rollouts/train/SeaquestNoFrameskip-v4", name), seaquest)

rng = np.random.default_rng(0)
np.savez("hopper.npz", obs=rng.normal(size=(8, 20, 11)), acs=rng.normal(size=(8, 20, 3)))
