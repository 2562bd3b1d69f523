"""In place of `AtariPreprocessing` in `dopamine.discrete_domains.atari_lib`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale.frames import Frames, PixelFrames, Rules
from framewarp._checks import whole_number
from framewarp.wrappers._frame_skip import FrameSkip

__all__ = ["AtariPreprocessing"]

# Dopamine pools into the older frame's slot, and a reset fills that one.
_NEWER, _OLDER = 0, 1


class AtariPreprocessing:
    """Frame skip, ALE's gray, max of the last two frames, and area resize. It is no `gym.Wrapper`.

    >>> env = AtariPreprocessing(gym.make("ale_py:ALE/Pong-v5", frameskip=1).env)
    >>> env.reset().shape, env.step(0)[1:3]
    ((84, 84, 1), (0.0, False))
    """

    def __init__(
        self,
        environment: Any,
        frame_skip: int = 4,
        terminal_on_life_loss: bool = False,
        screen_size: int = 84,
        use_legacy_gym: bool = False,
    ) -> None:
        self.frame_skip = whole_number("frame_skip", frame_skip, least=1, allow_bool=True)
        self.screen_size = whole_number("screen_size", screen_size, least=1)
        self.terminal_on_life_loss = terminal_on_life_loss
        self.game_over = False
        self.lives = 0
        self._use_legacy_gym = use_legacy_gym
        self.environment = environment

    @property
    def environment(self) -> Any:
        env = self._skip.env
        return env.environment if isinstance(env, _Foreign) else env

    @environment.setter
    def environment(self, environment: Any) -> None:
        if self._use_legacy_gym or not isinstance(environment, gym.Env):
            environment = _Foreign(environment, self._use_legacy_gym)
        if _ale.emulator(environment) is None:
            raise ValueError(f"AtariPreprocessing needs an ALE env, got {environment}")
        _ale.warn_of_second_skip(environment, "AtariPreprocessing", self.frame_skip)
        self._skip: _Skip = _Skip(environment, self)

    @property
    def screen_buffer(self) -> list[NDArray[np.uint8]]:
        """The pooled screen and the newer frame. Writes to them take effect."""
        if not self._skip._is_exposed:
            self._skip._expose(self._skip._images())
        return list(reversed(self._skip._images()))

    @screen_buffer.setter
    def screen_buffer(self, images: Sequence[NDArray[np.uint8]]) -> None:
        self._skip._expose(list(reversed(images)))

    @property
    def observation_space(self) -> Box:
        return Box(0, 255, (self.screen_size, self.screen_size, 1), np.uint8)

    @property
    def action_space(self) -> Any:
        return self.environment.action_space

    @property
    def reward_range(self) -> Any:
        return getattr(self.environment, "reward_range", (-np.inf, np.inf))

    @property
    def metadata(self) -> Any:
        return self.environment.metadata

    def close(self) -> Any:
        return self.environment.close()

    def render(self, mode: str | None = None) -> Any:
        """A Gymnasium env renders in the mode that it was made with."""
        environment = self.environment
        return environment.render(mode) if self._use_legacy_gym else environment.render()

    def reset(self) -> NDArray[np.uint8]:
        """Reset the env, and return the observation alone."""
        self.environment.reset()
        self._skip._connect()
        self.lives = _ale.lives(self._skip)
        frames = self._skip._frame_pair
        frames.put(_NEWER, 0)
        frames.keep(_OLDER if self.frame_skip > 1 else _NEWER, None)
        return self._pool_and_resize()

    def step(self, action: Any) -> tuple[NDArray[np.uint8], Any, bool, dict[str, Any]]:
        """The observation, the summed reward, whether the episode is over, and the info."""
        lives = self.lives if self.terminal_on_life_loss else None
        played = self._skip._play(action, self.frame_skip, lives)
        _, reward, terminated, truncated, info, lost_life = played
        if lives is not None:
            self.lives = _ale.lives(self._skip)
        observation = self._pool_and_resize()
        self.game_over = terminated or truncated
        return observation, reward, self.game_over or lost_life, info

    def _fetch_grayscale_observation(self, output: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Reads the screen. It is called only where a subclass overrides it."""
        _ale.emulator(self._skip).getScreenGrayscale(output)
        return output

    def _pool_and_resize(self) -> NDArray[np.uint8]:
        shape = (self.screen_size, self.screen_size, 1)
        return self._skip._frame_pair.observe(shape, self.frame_skip > 1)


class _Skip(FrameSkip):
    def __init__(self, env: gym.Env[Any, Any], owner: AtariPreprocessing) -> None:
        FrameSkip.__init__(self, env)
        self._owner = owner
        self._disconnect([np.zeros(_ale.screen_size(env), np.uint8) for _ in range(2)])

    def _rules(self) -> Rules:
        return Rules(pools_into=_OLDER)

    def _choose_frames(self, path: _ale.PathName) -> Frames:
        fetch = getattr(self._owner._fetch_grayscale_observation, "__func__", None)
        if fetch is AtariPreprocessing._fetch_grayscale_observation:
            return self._screen_frames(_ale.screen_size(self.env))
        return _FetchedFrames(self._rules(), self._images(), self._owner)


class _FetchedFrames(PixelFrames):
    def __init__(self, rules: Rules, images: Any, owner: AtariPreprocessing) -> None:
        super().__init__(rules, images)
        self._owner = owner

    def keep(self, slot: int, observation: Any) -> None:
        self._owner._fetch_grayscale_observation(self.images[slot])


class _Foreign(gym.Env[Any, Any]):
    """An env of the old Gym, or any other object that Dopamine takes, as one of Gymnasium's."""

    def __init__(self, environment: Any, has_one_flag: bool) -> None:
        self.environment, self._has_one_flag = environment, has_one_flag

    @property
    def observation_space(self) -> Any:  # type: ignore[override]
        return self.environment.observation_space

    @property
    def ale(self) -> Any:
        env = self.environment
        while not hasattr(env, "ale"):
            env = env.env
        return env.ale

    def step(self, action: Any) -> Any:
        if not self._has_one_flag:
            return self.environment.step(action)
        observation, reward, done, info = self.environment.step(action)
        return observation, reward, done, False, info
