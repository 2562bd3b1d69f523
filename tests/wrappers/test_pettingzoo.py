"""`framewarp.pettingzoo`, on PettingZoo's own games and on agents that differ, come and go."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.butterfly.cooperative_pong import cooperative_pong
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.utils.conversions import aec_to_parallel, parallel_to_aec

import framewarp as fw
from framewarp.pettingzoo import ParallelPipelineObservation, PipelineObservation
from framewarp.wrappers._transform import Camera
from tests.support import oracles
from tests.support.oracles import assert_same

P = fw.Pipeline()
SMALL = P.resize((8, 8))
STATEFUL = P.max_pool().random_shift(3).resize((8, 8))

# PettingZoo's tests give advice as warnings, such as that all agents should look alike.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


class Crowd(ParallelEnv):
    """Each step one agent joins, and the oldest leaves. Every third has a larger camera."""

    render_mode = None

    def __init__(self, is_listed=False):
        self.metadata = {"name": "crowd"}
        self._spaces = {}
        self._actions = Discrete(2)
        if is_listed:
            self.possible_agents = [f"agent_{number}" for number in range(10)]

    def observation_space(self, agent):
        number = int(agent.split("_")[1])
        shape = (12, 16, 3) if number % 3 else (20, 24, 3)
        space = Dict(camera=Box(0, 255, shape, np.uint8), keys=MultiBinary(number + 1))
        return self._spaces.setdefault(agent, space)

    def action_space(self, agent):
        return self._actions

    def reset(self, seed=None, options=None):
        self._rng, self._next = np.random.default_rng(seed), 4
        self.agents = [f"agent_{number}" for number in range(4)]
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions):
        if self._next < 10:
            self.agents = [*self.agents, f"agent_{self._next}"]
            self._next += 1
        observations, played = self._observe(), self.agents
        self.agents = played[1:]
        ended = {agent: agent not in self.agents for agent in played}
        infos = {agent: {} for agent in played}
        return observations, dict.fromkeys(played, 0.0), ended, dict.fromkeys(played, False), infos

    def _observe(self):
        spaces = {agent: self.observation_space(agent) for agent in self.agents}
        self.shown = {
            agent: {
                "camera": self._rng.integers(0, 256, space["camera"].shape, np.uint8),
                "keys": np.ones(space["keys"].n, np.int8),
            }
            for agent, space in spaces.items()
        }
        return self.shown


def pong():
    # Without a render mode, it draws nothing.
    return cooperative_pong.env(max_cycles=4, render_mode="rgb_array")


def episode(env, seed=0):
    """A Parallel env's observations."""
    yield env.reset(seed=seed)[0]
    while env.agents:
        yield env.step(dict.fromkeys(env.agents, 0))[0]


def cameras(env, seed=0):
    return np.array([each["camera"] for step in episode(env, seed) for each in step.values()])


@pytest.mark.parametrize("pipeline", [SMALL.grayscale(), STATEFUL.to_float(mean=0.5, std=0.2)])
@pytest.mark.parametrize(
    ("make", "key"),
    [(Crowd, "camera"), (lambda: Crowd(True), ["camera"]), (lambda: aec_to_parallel(pong()), None)],
    ids=["made on the way", "listed", "pong"],
)
def test_the_parallel_api(make, key, pipeline):
    def wrapped():
        return PipelineObservation(make(), pipeline, key=key)

    assert isinstance(wrapped(), ParallelEnv)
    assert isinstance(wrapped(), PipelineObservation)
    parallel_api_test(wrapped(), 12)
    parallel_seed_test(wrapped, 4)


@pytest.mark.parametrize("pipeline", [SMALL.grayscale(), STATEFUL.to_float(mean=0.5, std=0.2)])
@pytest.mark.parametrize(
    ("make", "key"),
    [(lambda: parallel_to_aec(Crowd()), "camera"), (pong, None)],
    ids=["made on the way", "pong"],
)
def test_the_aec_api(make, key, pipeline):
    def wrapped():
        return PipelineObservation(make(), pipeline, key=key)

    assert isinstance(wrapped(), AECEnv)
    api_test(wrapped(), 12)
    seed_test(wrapped, 4)


def test_a_real_game_gives_opencvs_bytes():
    warp = P.grayscale().resize((84, 84))
    ours, bare = PipelineObservation(aec_to_parallel(pong()), warp), aec_to_parallel(pong())
    for observations, frames in zip(episode(ours), episode(bare), strict=True):
        assert list(observations) == list(frames)
        for agent, frame in frames.items():
            assert frame.any()
            gray = oracles.grayscale(np.ascontiguousarray(frame))
            assert_same(observations[agent], oracles.resize(gray, (84, 84))[..., 0])


def test_agents_with_one_shape_of_frame_share_a_call(monkeypatch):
    env, batches, run = PipelineObservation(Crowd(), {"camera": SMALL}), [], Camera.run
    monkeypatch.setattr(Camera, "run", lambda *a: batches.append(a[1].shape) or run(*a))
    observations, _ = env.reset(seed=0)
    assert batches == [(2, 20, 24, 3), (2, 12, 16, 3)]
    for agent, raw in env.unwrapped.shown.items():
        assert observations[agent] in env.observation_space(agent)
        assert_same(observations[agent]["camera"], oracles.resize(raw["camera"], (8, 8)))
        assert_same(observations[agent]["keys"], raw["keys"])
        assert not np.shares_memory(observations[agent]["keys"], raw["keys"])


def test_each_agent_pools_with_its_own_last_frame_of_the_episode():
    env = PipelineObservation(Crowd(), P.max_pool(), key="camera")
    for seed in 0, 1:
        before = {}
        for observations in itertools.islice(episode(env, seed), 4):
            for agent, raw in env.unwrapped.shown.items():
                wanted = np.maximum(raw["camera"], before.get(agent, raw)["camera"])
                assert_same(observations[agent]["camera"], wanted)
            before = env.unwrapped.shown


def test_an_aec_agent_pools_with_what_it_saw_when_it_last_acted():
    env, bare = PipelineObservation(pong(), P.max_pool()), pong()
    env.reset(seed=0)
    bare.reset(seed=0)
    before, differs = {}, False
    for agent in env.agent_iter():
        frame, _, terminated, truncated, _ = bare.last()
        assert_same(env.last()[0], np.maximum(frame, before.get(agent, frame)))
        differs |= not np.array_equal(env.last()[0], frame)
        before[agent] = frame.copy()
        for each in env, bare:
            each.step(None if terminated or truncated else 1)
    assert differs


def test_looking_changes_nothing_in_an_aec_env():
    def turns(looks):
        env = PipelineObservation(parallel_to_aec(Crowd()), STATEFUL, key="camera")
        env.reset(seed=3)
        for _ in env.agent_iter(12):
            for other in env.agents * looks:
                env.observe(other)
            observation, _, terminated, *_ = env.last()
            yield observation["camera"]
            env.step(None if terminated else 0)

    assert np.array_equal(list(turns(0)), list(turns(2)))


class Still(Crowd):
    """All see one picture, always."""

    def _observe(self):
        picture = np.arange(20 * 24 * 3, dtype=np.uint8)
        observations = super()._observe()
        for each in observations.values():
            each["camera"] = np.resize(picture, each["camera"].shape)
        return observations


@pytest.mark.parametrize(
    "wrap",
    [PipelineObservation, lambda env, *a, **k: PipelineObservation(parallel_to_aec(env), *a, **k)],
    ids=["Parallel", "AEC"],
)
def test_seeds(wrap):
    def crops(seed, reset_seed):
        env = wrap(Still(), P.random_crop(4), key="camera", seed=seed)
        if isinstance(env, ParallelEnv):
            steps = [env.reset(seed=reset_seed)[0], env.reset()[0]]
            return [each["camera"].tobytes() for step in steps for each in step.values()]
        steps = (env.reset(seed=each) for each in (reset_seed, None))
        return [env.observe(agent)["camera"].tobytes() for _ in steps for agent in env.agents]

    assert crops(1, None) == crops(1, None) != crops(2, None)
    assert crops(1, 5) == crops(2, 5) != crops(1, 6)
    assert len(set(crops(1, 5))) > 4, "each agent and each step draws for itself"


@pytest.mark.parametrize("is_aec", [False, True])
def test_an_agents_colour_and_depth_stay_aligned(is_aec):
    class WithDepth(Still):
        def observation_space(self, agent):
            space = super().observation_space(agent)
            return Dict(**space, depth=Box(0, 255, space["camera"].shape[:2], np.float32))

        def _observe(self):
            seen = super()._observe().items()
            return {a: {**each, "depth": np.float32(each["camera"][..., 0])} for a, each in seen}

    env = parallel_to_aec(WithDepth()) if is_aec else WithDepth()
    env = PipelineObservation(env, P.random_crop(4), key=["camera", "depth"])
    first = env.reset(seed=0)
    seen = [env.observe(agent) for agent in env.agents] if is_aec else first[0].values()
    assert all(np.array_equal(each["camera"][..., 0], each["depth"]) for each in seen)
    assert len({each["depth"].tobytes() for each in seen}) == 4


def test_stacked_wrappers_draw_differently():
    def crops(*pipelines):
        env = Crowd()
        for pipeline in pipelines:
            env = PipelineObservation(env, pipeline, key="camera")
        return cameras(env)

    assert np.array_equal(crops(P.random_crop(9), P), crops(P.random_crop(9)))
    assert not np.array_equal(crops(P, P.random_crop(9)), crops(P.random_crop(9)))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike(clone):
    env = PipelineObservation(Crowd(), STATEFUL, key="camera")
    env.reset(seed=0)
    twin = clone(env)
    assert type(twin) is type(env)
    ours, theirs = (each.step(dict.fromkeys(env.agents, 0))[0] for each in (env, twin))
    np.testing.assert_equal(ours, theirs)

    env = PipelineObservation(parallel_to_aec(Crowd()), STATEFUL, key="camera")
    env.reset(seed=0)
    for _ in range(5):
        env.step(None if env.last()[2] else 0)
    np.testing.assert_equal(clone(env).last(), env.last())


def test_agents_who_left_are_forgotten():
    env = PipelineObservation(Crowd(), STATEFUL, key="camera")
    cameras(env)
    assert env._fw_previous == env._fw_transforms == {}


def test_entries_of_no_agent_pass_through():
    class Commented(Crowd):
        def _observe(self):
            return {**super()._observe(), "common": [1, 2], "agent_1": None}

    observations, _ = PipelineObservation(Commented(), SMALL, key="camera").reset()
    assert (observations["common"], observations["agent_1"]) == ([1, 2], None)


def test_the_older_dict_of_spaces_shows_ours():
    env = PipelineObservation(Crowd(True), SMALL, key="camera")
    assert {space["camera"].shape for space in env.observation_spaces.values()} == {(8, 8, 3)}


def test_refusals():
    with pytest.raises(TypeError, match="ParallelEnv or AECEnv"):
        PipelineObservation("pong", SMALL)
    with pytest.raises(TypeError, match="ParallelEnv"):
        ParallelPipelineObservation(pong(), SMALL)
    with pytest.raises(TypeError, match="subclass ParallelPipelineObservation"):
        type("Mine", (PipelineObservation,), {})(pong(), SMALL)
    with pytest.raises(ValueError, match=r"agent_0.*'eye'.*\['camera', 'keys'\]"):
        PipelineObservation(Crowd(True), SMALL, key="eye")
    with pytest.raises(ValueError, match=r"agent_1.*center_crop"):
        PipelineObservation(Crowd(True), P.center_crop(20), key="camera")
    with pytest.raises(TypeError, match=r"player_1.*int8"):
        PipelineObservation(tictactoe.env(), SMALL, key="observation")

    class Lying(Crowd):
        def _observe(self):
            return {**super()._observe(), "agent_2": {"camera": np.zeros((5, 5, 3), np.uint8)}}

    with pytest.raises(ValueError, match=r"agent_2.*\(5, 5, 3\).*\(12, 16, 3\)"):
        PipelineObservation(Lying(), SMALL, key="camera").reset()
