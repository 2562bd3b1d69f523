"""What the wrappers that repeat an action share: playing the frames by the fastest safe path."""

from __future__ import annotations

import sys
from typing import Any

import gymnasium as gym
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._native import Screens

_LIVE_ATTRIBUTES = ("_play", "_keep", "_screens", "_shortcut")


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Plays frames with `_play`, and keeps the last two in `_slots`, or over ALE in `_screens`.

    Slot 0 takes a step's last frame and slot 1 the one before. With `fresh_final_frame` any frame
    may turn out to be one of the last two, so all are kept, in the two slots by turns.
    """

    _slots: tuple[NDArray[Any], NDArray[Any]]

    # These are tied to the live env. They are made at each reset, and again in a copy.
    _play: _ale.Play
    _keep: _ale.Keep
    _screens: Screens | None

    def __init__(
        self, env: gym.Env[Any, Any], *, fresh_final_frame: bool, merge_info: bool = False
    ) -> None:
        gym.Wrapper.__init__(self, env)
        self._unshare_attributes()
        self._fresh_final_frame = fresh_final_frame
        self._merge_info = merge_info
        self._kept = sys.maxsize if fresh_final_frame else 2
        self._newest_slot = 0
        self._disconnect()

    @property
    def step_path(self) -> _ale.PathName:
        """How the frames are played: "direct", "screenless" or "ordinary", fastest first."""
        return self._choose_path().name

    @property
    def step_path_reason(self) -> str:
        """Why `step_path` is what it is, in words."""
        return self._choose_path().reason

    def __getstate__(self) -> dict[str, Any]:
        self._save_screens()
        return {key: value for key, value in vars(self).items() if key not in _LIVE_ATTRIBUTES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._unshare_attributes()
        self._disconnect()

    def _unshare_attributes(self) -> None:
        """After `vars`, Python reads attributes slowly from a dict whose keys the class shares."""
        object.__setattr__(self, "__dict__", {**vars(self)})

    def _choose_path(self) -> _ale.Path:
        return _ale.choose_path(self.env)

    def _keeper(self, path: _ale.PathName) -> tuple[_ale.Keep, Screens | None]:
        """How to keep frames on this path."""
        raise NotImplementedError

    def _save_screens(self) -> None:
        """Bring `_slots` up to date with the frames that are kept as palette indices."""
        for slot, pixels in enumerate(self._slots):
            if self._screens is not None and (frame := self._screens.frame(slot)) is not None:
                pixels[...] = frame

    def _add_reward(self, total: Any, reward: Any) -> Any:
        return total + reward

    def _connect(self) -> None:
        """Look at what is beneath now, which a reset may have changed, and choose `_play`."""
        path = self._choose_path().name
        self._save_screens()
        keep, self._screens = self._keeper(path)
        self._keep = self._by_turns(keep) if self._fresh_final_frame else keep
        if path == "ordinary":
            self._play = self._ordinary_play
        elif not _ale.checks_are_over(self.env):
            self._play = self._play_for_the_checks
        elif path == "screenless":
            self._play = _ale.screenless_play(self, self._ordinary_play, self._connect_and_play)
        else:
            self._play = _ale.direct_play(self, self._keep, self._connect_and_play)

    def _disconnect(self) -> None:
        """Make `_slots` the only record of the frames, until the next step or reset."""
        self._play, self._screens = self._connect_and_play, None

    def _by_turns(self, keep: _ale.Keep) -> _ale.Keep:
        def keep_by_turns(_: int, observation: Any) -> None:
            self._newest_slot ^= 1
            keep(self._newest_slot, observation)

        return keep_by_turns

    def _connect_and_play(self, *arguments: Any) -> _ale.Played:
        self._connect()
        return self._play(*arguments)

    def _play_for_the_checks(self, *arguments: Any) -> _ale.Played:
        self._play = self._connect_and_play
        return self._ordinary_play(*arguments)

    def _ordinary_play(self, action: Any, frames: int, kept: int, lives: int | None) -> _ale.Played:
        step, keep, add_reward = self.env.step, self._keep, self._add_reward
        total, terminated, truncated = 0.0, False, False
        info: dict[str, Any] = {}
        while frames and not (terminated or truncated):
            frames -= 1
            observation, reward, terminated, truncated, latest = step(action)
            total = add_reward(total, reward)
            info = {**info, **latest} if self._merge_info else latest
            if frames < kept:
                keep(frames, observation)
            if lives is not None:
                before, lives = lives, _ale.lives(self.env)
                terminated = terminated or lives < before
        return total, terminated, truncated, info, frames
