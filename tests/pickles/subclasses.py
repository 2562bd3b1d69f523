"""Users' subclasses inside the stored pickles, with constructors and attributes of their own."""

import gymnasium as gym

from framewarp import sb3, wrappers
from framewarp.compat import dopamine


class Masked(wrappers.AtariPreprocessing):
    def __init__(self, env, rows):
        gym.utils.RecordConstructorArgs.__init__(self, rows=rows)
        super().__init__(env, 0, screen_size=(7, 9), clip_reward=True)
        self._rows, self.older = rows, self.obs_buffer[1]

    def _get_obs(self):
        self.obs_buffer[0][: self._rows] = 0
        return super()._get_obs() // 2 + self.older[:9, :7] // 2


class Echo(sb3.MaxAndSkipEnv):
    def step(self, action):
        observation, *rest = super().step(action)
        self._obs_buffer[0] //= 2
        return observation, *rest


class Dimmed(wrappers.FrameStackObservation):
    def __init__(self, env):
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env, 3, padding_type="zero")

    def step(self, action):
        _, *rest = super().step(action)
        return self.stacked_obs // 2, *rest


class Fetching(dopamine.AtariPreprocessing):
    def _fetch_grayscale_observation(self, output):
        super()._fetch_grayscale_observation(output)[5:] //= 2
        return output
