"""Gymnasium's `MaxAndSkipObservation`, and what it shares with the other stacks' twins."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale.frames import Frames, PixelFrames, Rules
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, started
from framewarp._spaces import fit
from framewarp.wrappers._frame_skip import FrameSkip


class MaxAndSkip(FrameSkip):
    """Repeats an action `skip` times and gives the maximum of the last two observations."""

    #: While a `WarpFrame` above is the only reader: the gray shape that it would make.
    _warp_to: tuple[int, ...] | None = None

    def __init__(
        self,
        env: gym.Env[Any, Any],
        skip: int,
        *,
        least_skip: int,
        fresh_final_frame: bool = False,
        merge_info: bool = False,
    ) -> None:
        FrameSkip.__init__(self, env)
        self._skip = whole_number("skip", skip, least=least_skip)
        space = env.observation_space
        if space.shape is None:
            raise ValueError(f"{type(self).__name__} needs a space that has a shape, got {space}")
        _ale.warn_of_second_skip(env, type(self).__name__, self._skip)
        self._fresh_final_frame = fresh_final_frame
        self._merge_info = merge_info
        self._shape = space.shape
        self._disconnect([np.zeros(space.shape, space.dtype) for _ in range(2)])

    @property
    def _obs_buffer(self) -> NDArray[Any]:
        """Upstream's array of the two frames, the older first. Subclasses write to it."""
        if not self._is_exposed:
            self._expose(np.stack(self._images()))
        buffer: NDArray[Any] = self._images()[::-1]
        return buffer

    @_obs_buffer.setter
    def _obs_buffer(self, buffer: NDArray[Any]) -> None:
        self._shape = buffer.shape[1:]
        self._expose(buffer[::-1])

    def step(self, action: Any) -> Stepped:
        """Play `skip` frames, or fewer if the episode ends."""
        _, reward, terminated, truncated, info, _ = self._play(action, self._skip)
        return self._observe(), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. Its first observation is not pooled."""
        observation, info = started(self.env.reset(seed=seed, options=options))
        frame = fit(observation, self._shape, np.dtype(self.env.observation_space.dtype))
        self._connect()
        if self._fresh_final_frame:
            self._frame_pair.put(self._frame_pair.newest, frame)
        return frame if frame.ndim else observation, info

    def _observe(self) -> NDArray[Any]:
        return self._frame_pair.observe(self._warp_to or self._shape)

    def _rules(self) -> Rules:
        fresh, merge = self._fresh_final_frame, self._merge_info
        return Rules(by_turns=fresh, float_rewards=True, merge_info=merge)

    def _choose_path(self) -> _ale.Path:
        path = super()._choose_path()
        if path.name != "ordinary" and not _ale.observes_screen(self.env):
            return _ale.Path("ordinary", "the observation is not the screen")
        return path

    def _choose_frames(self, path: _ale.PathName) -> Frames:
        if path == "ordinary":
            return PixelFrames(self._rules(), self._images())
        return self._screen_frames(self._shape)

    def _convert_0fbcc18(self, state: dict[str, Any]) -> None:
        super()._convert_0fbcc18(state)
        del state["_has_pixels"]
        state["_shape"] = state["_images"][0].shape


class MaxAndSkipObservation(MaxAndSkip, gym.wrappers.MaxAndSkipObservation):
    """Repeats each action, sums the rewards, and gives the maximum of the last two observations.

    It gives what `gymnasium.wrappers.MaxAndSkipObservation` gives, for a space of any dtype.

    Args:
        env: The env.
        skip: How many frames one step plays, at least 2.
        fresh_final_frame: When an episode ends inside the skip, pool the last two frames seen; the
            reset frame counts as one. By default they are then older frames or black, as upstream.
        merge_info: Merge the infos of all the frames, later keys winning. By default the info is
            the last frame's.

    Example:
        >>> import ale_py
        >>> env = MaxAndSkipObservation(gym.make("ALE/Pong-v5", frameskip=1), skip=4)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["episode_frame_number"]
        4
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        skip: int = 4,
        *,
        fresh_final_frame: bool = False,
        merge_info: bool = False,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, skip=skip, fresh_final_frame=fresh_final_frame, merge_info=merge_info
        )
        MaxAndSkip.__init__(
            self,
            env,
            skip,
            least_skip=2,
            fresh_final_frame=fresh_final_frame,
            merge_info=merge_info,
        )
