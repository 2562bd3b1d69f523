"""Ten games, and a way to end them on any frame."""

import gymnasium as gym

from framewarp.wrappers import blind

# With and without FIRE, with and without lives, and two taller screens.
GAMES = [
    *("breakout", "pong", "qbert", "seaquest", "space_invaders"),
    *("ms_pacman", "asterix", "freeway", "air_raid", "carnival"),
]


@blind
class Cut(gym.Wrapper):
    """Ends each game one frame later than the last, terminated and truncated by turns of four."""

    def __init__(self, env, first):
        super().__init__(env)
        self._length, self._time = first - 1, 0

    def reset(self, **kwargs):
        self._length, self._time = self._length + 1, 0
        return self.env.reset(**kwargs)

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._time += 1
        if self._time >= self._length:
            # RLlib never restarts a truncated game, so one is terminated soon after.
            truncated = self._length // 4 % 2 == 1 and self._time < self._length + 9
            terminated = not truncated
        return observation, reward, terminated, truncated, info
