"""The envs inside the stored pickles. Those name this module and hold these attributes."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


def picture(time, shape=(20, 16, 3)):
    return (
        ((np.arange(np.prod(shape)) * (2 * time + 7) + 31 * time) % 256).astype("u1").reshape(shape)
    )


class Emulator:
    """As much of ALE as Gymnasium's and Stable-Baselines3's wrappers ask for."""

    time = 0

    def lives(self):
        return 3 - self.time // 17

    def getScreenRGB(self, out):
        out[...] = picture(self.time)

    def getScreenGrayscale(self, out):
        out[...] = picture(self.time)[..., 1]


class Game(gym.Env):
    """Each frame differs, and rewards follow the actions."""

    _frameskip = 1

    def __init__(self, length=45, *, is_ale=False, is_dict=False):
        screen = Box(0, 255, (20, 16, 3), np.uint8)
        entries = {"clock": Box(0, 99, (1,), np.float32), "screen": screen}
        self.observation_space = Dict(entries) if is_dict else screen
        self.action_space = Discrete(3)
        self.length, self.is_dict, self.emulator = length, is_dict, Emulator()
        if is_ale:
            self.ale = self.emulator

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "UP"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.emulator.time = 0
        return self._observe(), {}

    def step(self, action):
        self.emulator.time = time = self.emulator.time + 1
        return self._observe(), 2.0 * action - 1, time >= self.length, False, {"time": time}

    def _observe(self):
        time = self.emulator.time
        return (
            {"clock": np.float32([time]), "screen": picture(time)}
            if self.is_dict
            else picture(time)
        )


class OldGame:
    """A game with the old Gym's API."""

    def __init__(self):
        self.env = Game(13, is_ale=True)
        self.observation_space = self.env.observation_space

    def reset(self):
        return self.env.reset()[0]

    def step(self, action):
        observation, reward, done, _, info = self.env.step(action)
        return observation, reward, done, info


class Lab:
    """As much of DeepMind Lab as `LabEnv` asks for."""

    time = 0

    def observation_spec(self):
        return [{"name": "RGB_INTERLEAVED", "shape": (20, 16, 3)}]

    def action_spec(self):
        return [{"min": 0, "max": 2}]

    def reset(self, seed):
        self.time = seed % 5

    def is_running(self):
        return True

    def step(self, action, num_steps):
        self.time += num_steps
        return action[0]

    def observations(self):
        return {"RGB_INTERLEAVED": picture(self.time)}
