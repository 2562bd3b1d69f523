"""In place of `AtariPreprocessing` in `dopamine.discrete_domains.atari_lib`."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from framewarp import _ale, _migrations
from framewarp._ale import Hooks, Recipe, Skipper
from framewarp._checks import is_unaltered, whole_number
from framewarp.wrappers._attributes import Setting
from framewarp.wrappers._stored import Stored

__all__ = ["AtariPreprocessing"]
__getattr__ = _migrations.old_names(__name__)


class AtariPreprocessing(Stored):
    """Frame skip, ALE's gray, max of the last two frames, and area resize. It is no `gym.Wrapper`.

    >>> env = AtariPreprocessing(gym.make("ale_py:ALE/Pong-v5", frameskip=1).env)
    >>> env.reset().shape, env.step(0)[1:3]
    ((84, 84, 1), (0.0, False))
    """

    frame_skip: Any = Setting()
    screen_size: Any = Setting()

    def __init__(
        self,
        environment: Any,
        frame_skip: int = 4,
        terminal_on_life_loss: bool = False,
        screen_size: int = 84,
        use_legacy_gym: bool = False,
    ) -> None:
        self.frame_skip = frame_skip
        self.screen_size = screen_size
        self.terminal_on_life_loss = terminal_on_life_loss
        self.game_over = False
        self.lives = 0
        self._use_legacy_gym = use_legacy_gym  # Upstream's name.
        self.environment = environment
        self._fw_record(
            frame_skip=frame_skip,
            terminal_on_life_loss=terminal_on_life_loss,
            screen_size=screen_size,
            use_legacy_gym=use_legacy_gym,
        )

    @property
    def environment(self) -> Any:
        return self._fw_env.environment if isinstance(self._fw_env, _Adapter) else self._fw_env

    @environment.setter
    def environment(self, environment: Any) -> None:
        recipe = _recipe(self)
        if self._use_legacy_gym or not isinstance(environment, gym.Env):
            environment = _Adapter(environment, self._use_legacy_gym)
        if _ale.emulator(environment) is None:
            raise ValueError(f"AtariPreprocessing needs an ALE env, got {environment}")
        _ale.warn_of_second_skip(environment, "AtariPreprocessing", self.frame_skip)
        self._fw_env: gym.Env[Any, Any] = environment
        self._fw_skipper = Skipper(environment, recipe, _hooks(self))

    @property
    def screen_buffer(self) -> Any:
        """The pooled screen and the newer frame. Writes to them take effect."""
        if not self._fw_skipper.is_exposed:
            self._fw_skipper.expose(self._fw_skipper.images)
        return self._fw_skipper.images

    @screen_buffer.setter
    def screen_buffer(self, images: list[NDArray[np.uint8]]) -> None:
        self._fw_skipper.expose(images)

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
        skipper = self._fw_skipper
        skipper.hooks = _hooks(self)
        skipper.connect(self._fw_env)
        self.lives = skipper.count_lives()
        skipper.start_from_screen(None)
        return self._pool_and_resize()

    def step(self, action: Any) -> tuple[NDArray[np.uint8], Any, bool, dict[str, Any]]:
        """The observation, the summed reward, whether the episode is over, and the info."""
        lives = self.lives if self.terminal_on_life_loss else None
        played = self._fw_skipper.play(self._fw_env, action, self.frame_skip, lives)
        _, reward, terminated, truncated, info, lost_life = played
        if lives is not None:
            self.lives = self._fw_skipper.count_lives()
        observation = self._pool_and_resize()
        self.game_over = terminated or truncated
        return observation, reward, self.game_over or lost_life, info

    def _fetch_grayscale_observation(self, output: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Reads the screen. It is called only where a subclass overrides it."""
        _ale.emulator(self._fw_env).getScreenGrayscale(output)
        return output

    def _pool_and_resize(self) -> NDArray[np.uint8]:
        return self._fw_skipper.observe()

    def _fw_configure(self) -> None:
        self._fw_skipper.follow(_recipe(self))

    def _fw_given_env(self) -> Any:
        return self.environment

    def _fw_state(self) -> dict[str, Any]:
        return {"frames": self._fw_skipper.state()}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_skipper.resume(**state["frames"])


def _recipe(wrapper: AtariPreprocessing) -> Recipe:
    pools = whole_number("frame_skip", wrapper.frame_skip, least=1, allow_bool=True) > 1
    side = whole_number("screen_size", wrapper.screen_size, least=1)
    return Recipe(
        source="screen",
        pools=pools,
        last_slot=1,
        pools_into=0,
        gray="ale",
        keep_dim=True,
        size=(side, side),
    )


def _hooks(wrapper: AtariPreprocessing) -> Hooks:
    is_stock = is_unaltered(wrapper, "_fetch_grayscale_observation")
    return Hooks(read_screen=None if is_stock else wrapper._fetch_grayscale_observation)


class _Adapter(gym.Env[Any, Any]):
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
