"""Gymnasium's `AtariPreprocessing`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale import Hooks, Recipe, Skipper
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, require_env, started
from framewarp._native import Pipeline, to_float
from framewarp.wrappers._attributes import AddedAttribute, Setting, derive_space
from framewarp.wrappers._max_and_skip import FrameSkip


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

    fresh_final_frame = AddedAttribute(is_fixed=True)
    clip_reward = AddedAttribute()
    episode_reward = AddedAttribute()

    frame_skip: Any = Setting()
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
        gym.Wrapper.__init__(self, require_env(env, type(self).__name__))
        self.noop_max = noop_max
        self.frame_skip = frame_skip
        self.screen_size = screen_size
        self.terminal_on_life_loss = terminal_on_life_loss
        self.grayscale_obs = grayscale_obs
        self.grayscale_newaxis = grayscale_newaxis
        self.scale_obs = scale_obs
        self.lives = 0
        self.game_over = False
        self._fw_fresh_final_frame = fresh_final_frame
        self._fw_clip_reward = clip_reward
        self._fw_episode_reward = 0.0

        hooks = _hooks(self)
        _check_arguments(self, is_ale=hooks != Hooks() or _ale.emulator(env) is not None)
        self._fw_skipper = Skipper(env, _recipe(self), hooks)
        self._fw_configure()
        self._fw_record(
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

    @property
    def obs_buffer(self) -> Any:
        """The pooled screen that the observation is made of, and the older frame.

        A subclass gets the arrays themselves, as from Gymnasium's. Otherwise they are read-only
        copies, which can be assigned later to put them back.
        """
        skipper = self._fw_skipper
        if type(self) is not AtariPreprocessing:
            if not skipper.is_exposed:
                skipper.expose(skipper.images)
            return skipper.images
        images = [np.array(image) for image in skipper.images]
        if skipper.recipe.by_turns:
            images = [np.maximum(*images), images[skipper.newest ^ 1]]
        for image in images:
            image.flags.writeable = False
        return tuple(images)

    @obs_buffer.setter
    def obs_buffer(self, images: Sequence[NDArray[np.uint8]]) -> None:
        skipper = self._fw_skipper
        if type(self) is not AtariPreprocessing:
            skipper.expose(images if isinstance(images, list) else list(images))
            return
        pooled, older = images
        skipper.put(skipper.newest, pooled)
        skipper.put(skipper.newest ^ 1, older)

    def step(self, action: Any) -> Stepped:
        """Play `frame_skip` frames, or fewer if the episode ends."""
        lives = self.lives if self.terminal_on_life_loss else None
        played = self._fw_skipper.play(self.env, action, self.frame_skip, lives)
        _, reward, terminated, truncated, info, lost_life = played
        if lives is not None:
            self.lives = self._fw_skipper.count_lives()
            terminated = terminated or lost_life
        self.game_over = terminated
        if self._fw_clip_reward:
            reward = float(np.sign(reward))
        self._fw_episode_reward += reward
        return self._get_obs(), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env and play the no-ops."""
        skipper = self._fw_skipper
        observation, info = started(self.env.reset(seed=seed, options=options))
        skipper.connect(self.env)  # A reset may load another game.
        if self.noop_max > 0:
            noop = _ale.action(self.env, 0)
            for _ in range(self.unwrapped.np_random.integers(1, self.noop_max + 1)):
                played = skipper.play(self.env, noop, 1, show=lambda *_: None)
                observation, _, terminated, truncated, noop_info, _ = played
                info.update(noop_info)
                if terminated or truncated:
                    observation, info = started(self.env.reset(seed=seed, options=options))
                    skipper.connect(self.env)
        self.lives = skipper.count_lives()
        self._fw_episode_reward = 0.0
        skipper.start_from_screen(observation)
        return self._get_obs(), info

    def _get_obs(self) -> NDArray[Any]:
        """The observation that the two frames make. Subclasses override it, as Gymnasium's."""
        return self._fw_skipper.observe()

    def _fw_configure(self) -> None:
        self._fw_skipper.follow(_recipe(self))
        vars(self)["screen_size"] = _width_and_height(self.screen_size)
        high, dtype = (1, np.float32) if self.scale_obs else (255, np.uint8)
        derive_space(self, Box(0, high, self._fw_skipper.shape, dtype))

    def _fw_state(self) -> dict[str, Any]:
        rewards = {"clip_reward": self._fw_clip_reward, "episode_reward": self._fw_episode_reward}
        return {**super()._fw_state(), **rewards}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_clip_reward = state["clip_reward"]
        self._fw_episode_reward = state["episode_reward"]
        super()._fw_resume(state)


def _recipe(wrapper: AtariPreprocessing) -> Recipe:
    is_fresh = wrapper._fw_fresh_final_frame
    width, height = _width_and_height(wrapper.screen_size)
    return Recipe(
        source="screen",
        keeps="fresh" if is_fresh else "before the end",
        pools=whole_number("frame_skip", wrapper.frame_skip, least=1, allow_bool=True) > 1,
        pools_into=None if is_fresh else 0,
        gray="ale" if wrapper.grayscale_obs else None,
        keep_dim=bool(wrapper.grayscale_newaxis),
        size=(height, width),
        to_float=to_float if wrapper.scale_obs else None,
    )


def _hooks(wrapper: AtariPreprocessing) -> Hooks:
    """Where a subclass has an `ale` of its own, the screen and the lives come from that."""
    if type(wrapper).ale is gym.wrappers.AtariPreprocessing.ale:
        return Hooks()

    def read_screen(out: NDArray[np.uint8]) -> None:
        (wrapper.ale.getScreenGrayscale if out.ndim == 2 else wrapper.ale.getScreenRGB)(out)

    return Hooks(read_screen, lambda: wrapper.ale.lives())


def _check_arguments(wrapper: AtariPreprocessing, *, is_ale: bool) -> None:
    env, noop_max, space = wrapper.env, wrapper.noop_max, wrapper.env.observation_space
    frame_skip = whole_number("frame_skip", wrapper.frame_skip, least=1, allow_bool=True)
    if isinstance(wrapper.screen_size, list):  # Gymnasium takes one only by assignment.
        raise ValueError(f"screen_size must be an int or a tuple, got {wrapper.screen_size}")
    if is_ale and frame_skip > 1 and _ale.skips_frames(env):
        raise ValueError(
            f"the env skips frames itself, on top of frame_skip={frame_skip}; "
            "make it with frameskip=1, or pass frame_skip=1"
        )
    if not isinstance(noop_max, int | float | np.number):
        raise TypeError(f"noop_max must be an integer, 0 for no no-ops; got {noop_max!r}")
    if noop_max < 0:
        raise ValueError(f"noop_max must not be negative, got {noop_max}")
    if noop_max > 0:
        if _ale.action_meanings(env)[:1] != ["NOOP"]:
            raise ValueError(
                f"noop_max={noop_max} needs an env whose get_action_meanings() starts with "
                "'NOOP'; pass noop_max=0"
            )
        _ale.action(env, 0)  # Refuses a game that cannot play it.
    if is_ale:
        if not isinstance(space, Box):
            raise TypeError(f"AtariPreprocessing needs a Box observation space, got {space}")
    elif wrapper.terminal_on_life_loss:
        raise ValueError(f"terminal_on_life_loss needs an ALE env, got {env.unwrapped}")
    elif not _ale.observes_rgb(env) and env.render_mode != "rgb_array":
        raise ValueError(
            "AtariPreprocessing needs an ALE env, uint8 observations of shape (height, width, "
            f"3), or render_mode='rgb_array'; got {space} and render_mode={env.render_mode!r}"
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
