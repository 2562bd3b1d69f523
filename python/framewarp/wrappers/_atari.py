"""Gymnasium's `AtariPreprocessing`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale.frames import Frames, RgbFrames, Rules
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, started
from framewarp._native import Pipeline, to_float
from framewarp.wrappers._frame_skip import FrameSkip
from framewarp.wrappers._setting import Setting


class AtariPreprocessing(FrameSkip, gym.wrappers.AtariPreprocessing):
    """No-ops at reset, frame skip, gray, max of the last two frames, and area resize.

    It gives what `gymnasium.wrappers.AtariPreprocessing` gives, byte for byte, without OpenCV.
    Over an env that is not ALE it takes the RGB observation, or `render()` where there is none.

    Args:
        env: The env. An ALE env must be made with `frameskip=1`, unless `frame_skip` is 1.
        noop_max: A reset plays from 1 to this many no-ops; 0 plays none.
        frame_skip: How many frames one step plays.
        screen_size: The side of the observation, or its (width, height).
        terminal_on_life_loss: Whether a lost life ends the episode.
        grayscale_obs: Whether the observation is gray, not RGB.
        grayscale_newaxis: Whether a gray observation has a last axis of 1.
        scale_obs: Whether the observation is float32 from 0 to 1, not uint8.
        fresh_final_frame: When an episode ends inside the skip, show its last two frames. By
            default the observation is then an older one, as Gymnasium's is.
        clip_reward: Whether a step's reward becomes its sign.

    Attributes:
        episode_reward: The sum of the rewards returned since the last reset.

    Example:
        >>> import ale_py
        >>> env = AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1))
        >>> env.reset(seed=0)[0].shape, env.step_path
        ((84, 84), 'direct')
    """

    _SETTINGS = ("frame_skip", "grayscale_obs")
    _EXTRAS = (*FrameSkip._EXTRAS, "clip_reward", "episode_reward")

    screen_size: Any = Setting()
    grayscale_obs: Any = Setting()
    grayscale_newaxis: Any = Setting()
    scale_obs: Any = Setting()

    def __init__(
        self,
        env: gym.Env[Any, Any],
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int | tuple[int, int] = 84,
        terminal_on_life_loss: bool = False,
        grayscale_obs: bool = True,
        grayscale_newaxis: bool = False,
        scale_obs: bool = False,
        *,
        fresh_final_frame: bool = False,
        clip_reward: bool = False,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            noop_max=noop_max,
            frame_skip=frame_skip,
            screen_size=screen_size,
            terminal_on_life_loss=terminal_on_life_loss,
            grayscale_obs=grayscale_obs,
            grayscale_newaxis=grayscale_newaxis,
            scale_obs=scale_obs,
            fresh_final_frame=fresh_final_frame,
            clip_reward=clip_reward,
        )
        FrameSkip.__init__(self, env)
        self.noop_max = noop_max
        self.frame_skip = frame_skip
        self.screen_size = screen_size
        self.terminal_on_life_loss = terminal_on_life_loss
        self.grayscale_obs = grayscale_obs
        self.grayscale_newaxis = grayscale_newaxis
        self.scale_obs = scale_obs
        self.clip_reward = clip_reward
        self._fresh_final_frame = fresh_final_frame
        self.lives = 0
        self.game_over = False
        self.episode_reward = 0.0
        self._check_arguments()

        self.observation_space = self._configure()
        self._disconnect([np.zeros(self._screen_shape(), np.uint8) for _ in range(2)])

    @property
    def obs_buffer(self) -> list[NDArray[np.uint8]]:
        """The pooled screen that the observation is made of, and the older frame.

        A subclass gets the arrays themselves, as from Gymnasium's. Otherwise they are copies.
        """
        if type(self) is not AtariPreprocessing:
            if not self._is_exposed:
                self._expose(self._images())
            return self._images()  # type: ignore[no-any-return]
        images = self._copies(self._images())
        if self._frame_pair.rules.by_turns:
            return [np.maximum(*images), images[self._frame_pair.newest ^ 1]]
        return images

    @obs_buffer.setter
    def obs_buffer(self, images: Sequence[NDArray[np.uint8]]) -> None:
        if type(self) is not AtariPreprocessing:
            self._expose(images if isinstance(images, list) else list(images))
            return
        pooled, older = images
        self._frame_pair.put(self._frame_pair.newest, pooled)
        self._frame_pair.put(self._frame_pair.newest ^ 1, older)

    def step(self, action: Any) -> Stepped:
        """Play `frame_skip` frames, or fewer if the episode ends."""
        lives = self.lives if self.terminal_on_life_loss else None
        played = self._play(action, self.frame_skip, lives)
        _, reward, terminated, truncated, info, lost_life = played
        if lives is not None:
            self.lives = _ale.lives(self.env)
            terminated = terminated or lost_life
        self.game_over = terminated
        if self.clip_reward:
            reward = float(np.sign(reward))
        self.episode_reward += reward
        return self._get_obs(), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env and play the no-ops."""
        observation, info = self._reset_env(seed, options)
        noops = self.unwrapped.np_random.integers(1, self.noop_max + 1) if self.noop_max > 0 else 0
        noop, unkept = _ale.action(self.env, 0), Frames(Rules())
        for _ in range(noops):
            observation, _, terminated, truncated, noop_info, _ = self._play(noop, 1, None, unkept)
            info.update(noop_info)
            if terminated or truncated:
                observation, info = self._reset_env(seed, options)

        self.lives = _ale.lives(self.env)
        self.episode_reward = 0.0
        self._frame_pair.newest = 0
        self._frame_pair.keep(0, observation)
        self._frame_pair.put(1, 0)
        return self._get_obs(), info

    def _get_obs(self) -> NDArray[Any]:
        """The observation that the two frames make. Subclasses override it, as Gymnasium's."""
        observation = self._frame_pair.observe(self._shape, self.frame_skip > 1)
        return to_float(observation) if self.scale_obs else observation

    def _reset_env(self, seed: int | None, options: Any) -> tuple[Any, dict[str, Any]]:
        result = started(self.env.reset(seed=seed, options=options))
        self._connect()  # A reset may load another game.
        return result

    def _configure(self) -> Box:
        width, height = vars(self)["screen_size"] = _width_and_height(self.screen_size)
        channels = ((1,) if self.grayscale_newaxis else ()) if self.grayscale_obs else (3,)
        self._shape = (height, width, *channels)
        high, dtype = (1, np.float32) if self.scale_obs else (255, np.uint8)
        return Box(0, high, self._shape, dtype)

    def _screen_shape(self) -> tuple[int, ...]:
        space = self.env.observation_space
        if _ale.emulator(self.env) is not None:
            size = _ale.screen_size(self.env)
        else:
            size = (space.shape or ())[:2] if _is_rgb(space) else (1, 1)  # Until it is rendered.
        return size if self.grayscale_obs else (*size, 3)

    def _rules(self) -> Rules:
        if self._fresh_final_frame:
            return Rules(by_turns=self.frame_skip > 1)
        # Gymnasium never looks at the frame that ends an episode, and so shows older ones.
        return Rules(keeps_ending=False, pools_into=0)

    def _choose_frames(self, path: _ale.PathName) -> Frames:
        shape = self._screen_shape()
        if _ale.emulator(self.env) is not None:
            return self._screen_frames(shape)
        images = self._images()
        if images[0].ndim != len(shape):
            images = [np.zeros(shape, np.uint8) for _ in range(2)]
        rendered = None if _is_rgb(self.env.observation_space) else self.env
        return RgbFrames(self._rules(), images, rendered)

    def _convert_0fbcc18(self, state: dict[str, Any]) -> None:
        super()._convert_0fbcc18(state)
        del state["_merge_info"], state["_resize"]
        pooled = state.pop("_pooled")
        if not state["_fresh_final_frame"]:
            # Its older slot could hold a frame that was never pooled, and would never be.
            state["_images"] = [pooled, np.minimum(pooled, state["_images"][1])]

    def _check_arguments(self) -> None:
        is_ale = _ale.emulator(self.env) is not None
        space = self.env.observation_space
        whole_number("frame_skip", self.frame_skip, least=1, allow_bool=True)
        if isinstance(self.screen_size, list):  # Gymnasium takes one only by assignment.
            raise ValueError(f"screen_size must be an int or a tuple, got {self.screen_size}")
        if is_ale and self.frame_skip > 1 and _ale.skips_frames(self.env):
            raise ValueError(
                f"the env skips frames itself, on top of frame_skip={self.frame_skip}; "
                "make it with frameskip=1, or pass frame_skip=1"
            )
        if not isinstance(self.noop_max, int | float | np.number):
            raise TypeError(f"noop_max must be an integer, 0 for no no-ops; got {self.noop_max!r}")
        if self.noop_max < 0:
            raise ValueError(f"noop_max must not be negative, got {self.noop_max}")
        if self.noop_max > 0 and _ale.action_meanings(self.env)[:1] != ["NOOP"]:
            raise ValueError(
                f"noop_max={self.noop_max} needs an env whose get_action_meanings() starts with "
                "'NOOP'; pass noop_max=0"
            )
        if is_ale:
            if not isinstance(space, Box):
                raise TypeError(f"AtariPreprocessing needs a Box observation space, got {space}")
        elif self.terminal_on_life_loss:
            raise ValueError(f"terminal_on_life_loss needs an ALE env, got {self.unwrapped}")
        elif not _is_rgb(space) and self.env.render_mode != "rgb_array":
            raise ValueError(
                "AtariPreprocessing needs an ALE env, uint8 observations of shape (height, width, "
                f"3), or render_mode='rgb_array'; got {space} and "
                f"render_mode={self.env.render_mode!r}"
            )


def _width_and_height(screen_size: int | tuple[int, int]) -> tuple[int, int]:
    sides = screen_size if isinstance(screen_size, tuple | list) else (screen_size, screen_size)
    if len(sides) != 2 or not all(isinstance(s, int | np.integer) and s > 0 for s in sides):
        raise ValueError(
            f"screen_size must be a positive int or a (width, height) tuple, got {screen_size!r}"
        )
    width, height = map(int, sides)
    Pipeline().resize((height, width))  # Refuses sides past the limit.
    return width, height


def _is_rgb(space: gym.Space[Any]) -> bool:
    return isinstance(space, Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)
