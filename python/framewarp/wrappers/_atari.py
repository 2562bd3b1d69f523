"""Gymnasium's `AtariPreprocessing`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._native import Pipeline, Repeater, Screens, Shortcut, grayscale, max_pool, to_float
from framewarp.wrappers._frame_skip import FrameSkip

# The attributes that a shortcut relies on not to change.
_SETTINGS = ("frame_skip", "terminal_on_life_loss", "scale_obs")


class AtariPreprocessing(FrameSkip, gym.utils.RecordConstructorArgs):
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

    #: Takes most steps in one native call. `FrameStackObservation` uses it too.
    _shortcut: Shortcut | None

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
        FrameSkip.__init__(self, env, fresh_final_frame=fresh_final_frame)
        self.noop_max = noop_max
        self.frame_skip = frame_skip
        self.screen_size = _width_and_height(screen_size)
        self.terminal_on_life_loss = terminal_on_life_loss
        self.grayscale_obs = grayscale_obs
        self.grayscale_newaxis = grayscale_newaxis
        self.scale_obs = scale_obs
        self.clip_reward = clip_reward
        self.lives = 0
        self.game_over = False
        self.episode_reward = 0.0
        self._check_arguments()

        width, height = self.screen_size
        channels = ((1,) if grayscale_newaxis else ()) if grayscale_obs else (3,)
        high, dtype = (1, np.float32) if scale_obs else (255, np.uint8)
        self._resize = Pipeline().resize((height, width))
        self._shape = (height, width, *channels)
        self.observation_space = Box(0, high, self._shape, dtype)
        # The image behind the last observation, or None if `_screens` has it.
        self._pooled: NDArray[np.uint8] | None
        self._allocate((1, 1) if _ale.emulator(env) is None else _ale.screen_size(env))

    @property
    def ale(self) -> Any:
        """The emulator."""
        return self.env.unwrapped.ale  # type: ignore[attr-defined]

    @property
    def obs_buffer(self) -> list[NDArray[np.uint8]]:
        """Copies of the pooled screen that the observation is made of, and of the older frame."""
        self._save_screens()
        return [self._last_image().copy(), self._slots[self._newest_slot ^ 1].copy()]

    @obs_buffer.setter
    def obs_buffer(self, images: Sequence[NDArray[np.uint8]]) -> None:
        pooled, older = images
        self._disconnect()
        self._slots[self._newest_slot][...] = pooled
        self._slots[self._newest_slot ^ 1][...] = older
        self._pooled = self._slots[self._newest_slot].copy()

    def step(self, action: Any) -> _ale.Stepped:
        """Play `frame_skip` frames, or fewer if the episode ends."""
        if self._shortcut is not None and (stepped := self._shortcut.step(action)) is not None:
            return stepped
        lives = self.lives if self.terminal_on_life_loss else None
        played = self._play(action, self.frame_skip, self._kept, lives)
        if lives is not None:
            self.lives = _ale.lives(self.env)
        return self._conclude(*played)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Reset the env and play the no-ops."""
        observation, info = self.env.reset(seed=seed, options=options)
        noops = self.unwrapped.np_random.integers(1, self.noop_max + 1) if self.noop_max > 0 else 0
        for _ in range(noops):
            observation, _, terminated, truncated, noop_info = self.env.step(0)
            info.update(noop_info)
            if terminated or truncated:
                observation, info = self.env.reset(seed=seed, options=options)

        self.lives = _ale.lives(self.env)
        self.episode_reward = 0.0
        self._connect()
        self._keep(0, observation)
        observation = self._observe_newest()
        return to_float(observation) if self.scale_obs else observation, info

    def _conclude(
        self, reward: Any, terminated: bool, truncated: bool, info: dict[str, Any], unplayed: int
    ) -> _ale.Stepped:
        """The rest of a step, once its frames are played."""
        self.game_over = terminated
        reward = self._count_reward(reward)
        if (terminated or truncated) and not self._fresh_final_frame:
            observation = self._observe_stale(unplayed)
        elif self.frame_skip > 1:
            observation = self._observe_both()
        else:
            observation = self._observe_newest()
        if self.scale_obs:
            observation = to_float(observation)
        return observation, reward, terminated, truncated, info

    def _count_reward(self, reward: Any) -> Any:
        if self.clip_reward:
            reward = float(np.sign(reward))
        self.episode_reward += reward
        return reward

    def _connect(self) -> None:
        super()._connect()
        self._shortcut = None
        repeater = getattr(self._play, "__self__", None)
        is_usual = not (self.terminal_on_life_loss or self.scale_obs or self._fresh_final_frame)
        is_stock = type(self) is AtariPreprocessing and self.frame_skip > 1
        if isinstance(repeater, Repeater) and self._screens is not None and is_usual and is_stock:
            assumed = {name: vars(self)[name] for name in _SETTINGS}
            # It writes neither `game_over` nor `_pooled`, so they must be right already.
            assumed.update(step=None, game_over=False, _pooled=None)
            self._shortcut = Shortcut(
                repeater=repeater,
                screens=self._screens,
                frames=self.frame_skip,
                assumptions=[(vars(self), name, value) for name, value in assumed.items()],
                method=(AtariPreprocessing, _STOCK_STEP),
                count_reward=self._count_reward,
                conclude=self._conclude,
            )

    def _disconnect(self) -> None:
        super()._disconnect()
        self._shortcut = None

    def _observe_both(self) -> NDArray[Any]:
        if self._screens is not None and (observation := self._screens.observe()) is not None:
            self._pooled = None
            return observation
        self._save_screens()
        return self._observe(max_pool(*self._slots))

    def _observe_newest(self) -> NDArray[Any]:
        if self._screens is None:
            return self._observe(self._slots[self._newest_slot].copy())
        self._keep(1, None)  # The maximum of a frame and itself.
        return self._observe_both()

    def _observe_stale(self, unplayed: int) -> NDArray[Any]:
        # Gymnasium never looks at the frame that ends an episode. If it has already taken the
        # frame before, it pools that with the previous observation's image.
        if unplayed or self.frame_skip == 1:
            return self._observe(self._last_image())
        self._save_screens()
        return self._observe(max_pool(self._last_image(), self._slots[1]))

    def _observe(self, image: NDArray[np.uint8]) -> NDArray[Any]:
        self._pooled = image
        return self._resize(image).reshape(self._shape)

    def _last_image(self) -> NDArray[np.uint8]:
        if self._pooled is None:
            assert self._screens is not None
            self._pooled = self._screens.pooled()
        return self._pooled

    def _save_screens(self) -> None:
        super()._save_screens()
        self._last_image()

    def _check_arguments(self) -> None:
        is_ale = _ale.emulator(self.env) is not None
        space = self.env.observation_space
        if not isinstance(self.frame_skip, int | np.integer):
            raise TypeError(f"frame_skip must be an integer, got {self.frame_skip!r}")
        if self.frame_skip <= 0:
            raise ValueError(f"frame_skip must be positive, got {self.frame_skip}")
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

    def _allocate(self, size: tuple[int, ...]) -> None:
        shape = size if self.grayscale_obs else (*size, 3)
        self._slots = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
        self._pooled = np.zeros(shape, np.uint8)

    def _keeper(self, path: _ale.PathName) -> tuple[_ale.Keep, Screens | None]:
        ale = _ale.emulator(self.env)
        if ale is not None:
            self._fit(_ale.screen_size(self.env))
            return _ale.watch_screen(ale, self._slots, self._shape)
        if _is_rgb(self.env.observation_space):
            return self._keep_rgb, None
        return lambda slot, _: self._keep_rgb(slot, self.env.render()), None

    def _fit(self, size: tuple[int, ...]) -> None:
        if size != self._slots[0].shape[:2]:
            self._allocate(size)

    def _keep_rgb(self, slot: int, frame: Any) -> None:
        self._fit(frame.shape[:2])
        if self.grayscale_obs:
            grayscale(frame, out=self._slots[slot])
        else:
            self._slots[slot][...] = frame


_STOCK_STEP = AtariPreprocessing.step


def _width_and_height(screen_size: int | tuple[int, int]) -> tuple[int, int]:
    sides = screen_size if isinstance(screen_size, tuple) else (screen_size, screen_size)
    if len(sides) != 2 or not all(isinstance(side, int) and side > 0 for side in sides):
        raise ValueError(
            f"screen_size must be a positive int or a (width, height) tuple, got {screen_size!r}"
        )
    return sides


def _is_rgb(space: gym.Space[Any]) -> bool:
    return isinstance(space, Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)
