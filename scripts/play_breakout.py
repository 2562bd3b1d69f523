"""framewarp's main job, as a user without OpenCV runs it. check_install.py starts this."""

import sys
from importlib.util import find_spec
from pathlib import Path

import ale_py
import gymnasium as gym
import numpy as np

import framewarp as fw
from framewarp.wrappers import AtariPreprocessing, FrameStackObservation

STEPS = 200


def main() -> None:
    assert find_spec("cv2") is None, "OpenCV is installed"
    assert Path(fw.__file__).resolve().is_relative_to(Path(sys.prefix).resolve()), fw.__file__

    gym.register_envs(ale_py)
    env = FrameStackObservation(AtariPreprocessing(gym.make("ALE/Breakout-v5", frameskip=1)), 4)
    env.reset(seed=0)
    env.action_space.seed(0)
    seen = set()
    for _ in range(STEPS):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observation.shape == (4, 84, 84), observation.shape
        assert observation.dtype == np.uint8, observation.dtype
        seen.add(observation.tobytes())
        if terminated or truncated:
            env.reset()
    assert len(seen) > STEPS / 2, f"only {len(seen)} different observations"
    print(f"Played {STEPS} steps of Breakout on the {fw.backend()} back end, without OpenCV")


if __name__ == "__main__":
    main()
