"""The standard Atari chain, ready made."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode

from framewarp import _ale, _migrations
from framewarp._checks import whole_number
from framewarp.vector._env import ParallelVectorEnv
from framewarp.wrappers import AtariPreprocessing, FrameStackObservation
from framewarp.wrappers._episodes import ClipRewardEnv, EpisodicLifeEnv, FireResetEnv
from framewarp.wrappers._stored import Stored

__getattr__ = _migrations.old_names(__name__)


def make_atari(
    env_id: str,
    num_envs: int,
    *,
    stack_size: int = 4,
    num_workers: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    env_kwargs: Mapping[str, Any] | None = None,
    episode_statistics: bool = False,
    episodic_life: bool = False,
    fire_reset: bool = False,
    clip_reward: bool = False,
    isolate: bool = False,
    **preprocessing: Any,
) -> ParallelVectorEnv:
    """Copies of an Atari game, preprocessed and frame-stacked, in a `ParallelVectorEnv`.

    Args:
        env_id: The game, such as "ALE/Pong-v5". ALE's envs need not be registered first.
        num_envs: How many copies.
        stack_size: How many frames an observation holds.
        num_workers: See `ParallelVectorEnv`. By default a single env gets no worker.
        autoreset_mode: See `ParallelVectorEnv`.
        env_kwargs: Arguments for `gymnasium.make`, where `frameskip` is 1 unless given here.
        episode_statistics: Whether `infos["episode"]` reports each whole game's unclipped score.
        episodic_life: Whether a lost life ends the episode, while the game goes on.
        fire_reset: Whether each episode starts by pressing FIRE, if the game has it.
        clip_reward: Whether a step's reward becomes its sign.
        isolate: See `ParallelVectorEnv`.
        **preprocessing: Arguments for `AtariPreprocessing`.

    Example:
        >>> envs = make_atari("ALE/Pong-v5", 2)
        >>> envs.reset(seed=0)[0].shape
        (2, 4, 84, 84)
        >>> envs.close()
    """
    num_envs = whole_number("num_envs", num_envs, least=1)
    stack_size = whole_number("stack_size", stack_size, least=1)
    if episodic_life and preprocessing.get("terminal_on_life_loss"):
        raise ValueError(
            "terminal_on_life_loss=True restarts the game at each lost life, and "
            "episodic_life=True plays on; pass only one"
        )
    _ale.register_games()
    # The spec rather than its id: a spawned worker lacks what the caller has registered.
    game = gym.registry.get(env_id, env_id)
    make_kwargs = {"frameskip": 1, **(env_kwargs or {})}
    env_fn = partial(
        _make_game,
        game,
        make_kwargs,
        preprocessing,
        stack_size,
        episode_statistics=episode_statistics,
        episodic_life=episodic_life,
        fire_reset=fire_reset,
        clip_reward=clip_reward,
    )
    if num_envs == 1 and num_workers is None:
        num_workers = 1  # ALE leaves nothing in the caller that could harm a later fork.
    return ParallelVectorEnv(
        [env_fn] * num_envs, num_workers=num_workers, autoreset_mode=autoreset_mode, isolate=isolate
    )


def _make_game(
    game: str | EnvSpec,
    make_kwargs: dict[str, Any],
    preprocessing: dict[str, Any],
    stack_size: int,
    *,
    episode_statistics: bool = False,
    episodic_life: bool = False,
    fire_reset: bool = False,
    clip_reward: bool = False,
) -> gym.Env[Any, Any]:
    """Stored pickles name this function, and give only the positional arguments."""
    _ale.register_games()
    if clip_reward and not (episode_statistics or episodic_life or fire_reset):
        # With nothing in between it clips for itself, and its `episode_reward` is clipped too.
        preprocessing, clip_reward = {**preprocessing, "clip_reward": True}, False
    env: gym.Env[Any, Any] = AtariPreprocessing(gym.make(game, **make_kwargs), **preprocessing)
    if episode_statistics:
        env = gym.wrappers.RecordEpisodeStatistics(env)
    if episodic_life:
        env = EpisodicLifeEnv(env)
    if fire_reset and "FIRE" in _ale.action_meanings(env):
        env = FireResetEnv(env)
    if episode_statistics and (episodic_life or fire_reset):
        env = ScoreInReset(env)
    if clip_reward:
        env = ClipRewardEnv(env)
    return FrameStackObservation(env, stack_size)


class ScoreInReset(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Reports a game that ends on a reset's no-op or FIRE, whose infos those wrappers drop."""

    __module__ = "framewarp.vector"  # Its lasting name, for pickles and specs.

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, env)
        self._fw_record()

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        recorded = self.env.get_wrapper_attr
        games = recorded("episode_count")
        observation, info = self.env.reset(**kwargs)
        if recorded("episode_count") > games:
            queues = {"r": "return_queue", "l": "length_queue", "t": "time_queue"}
            info = {**info, "episode": {key: recorded(name)[-1] for key, name in queues.items()}}
        return observation, info
