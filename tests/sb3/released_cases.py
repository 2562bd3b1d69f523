"""The replay buffers and the model in `050bd92.zip`. Run with that release to make the archive."""

import io
import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3 import DQN

ARCHIVE = Path(__file__).with_name("050bd92.zip")
STACK = spaces.Box(0, 255, (4, 20, 24), np.uint8)
ACTIONS = spaces.Discrete(3)
LEAN = {"optimize_memory_usage": True, "handle_timeout_termination": False}
CASES = {
    "plain": ("ReplayBuffer", STACK, {"n_envs": 2}),
    "lean": ("ReplayBuffer", STACK, LEAN),
    "tiny": ("ReplayBuffer", spaces.Box(0, 255, (7, 7, 3), np.uint8), {}),
    "floats": ("ReplayBuffer", spaces.Box(0, 255, (16, 16), np.float32), {}),
    "n_step": ("NStepReplayBuffer", STACK, {"n_steps": 4, "gamma": 0.9}),
    "dict": ("DictReplayBuffer", spaces.Dict(view=STACK, speed=spaces.Box(0, 255, (3,))), {}),
}


def observation(space, envs, step):
    if isinstance(space, spaces.Dict):
        return {key: observation(part, envs, step) for key, part in space.items()}
    ramp = np.arange(envs * np.prod(space.shape)).reshape(envs, *space.shape)
    return np.where(ramp % 11 == step % 11, step, ramp % 200).astype(space.dtype)


def add(buffer, steps):
    envs = buffer.n_envs
    for step in steps:
        pair = (observation(buffer.observation_space, envs, at) for at in (step, step + 1))
        rest = (np.full(envs, value) for value in (step % 3, step / 2, step % 5 == 4))
        buffer.add(*pair, *rest, [{"TimeLimit.truncated": step % 10 == 4}] * envs)


def filled(module, case):
    name, space, options = CASES[case]
    buffer = getattr(module, name)(12, space, ACTIONS, "cpu", **options)
    add(buffer, range(15))
    buffer.sample(2)
    return buffer


class Still(gym.Env):
    observation_space, action_space = STACK, ACTIONS

    def reset(self, *, seed=None, options=None):
        return observation(STACK, 1, 0)[0], {}

    def step(self, action):
        return observation(STACK, 1, action)[0], 1.0, False, False, {}


def make_archive():
    from framewarp.sb3 import buffers

    options = {"replay_buffer_class": buffers.ReplayBuffer, "policy_kwargs": {"net_arch": []}}
    DQN("MlpPolicy", Still(), buffer_size=20, seed=0, **options).save(model := io.BytesIO())
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.zip", model.getvalue())
        for case in CASES:
            archive.writestr(f"{case}.pkl", pickle.dumps(filled(buffers, case), 5))


if __name__ == "__main__":
    make_archive()
