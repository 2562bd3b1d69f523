import pickle

import gymnasium as gym
import numpy as np
import pytest

from framewarp.exploration import LinearExploration, LinearSchedule


@pytest.mark.parametrize(("begin", "end", "steps"), [(1, 0.1, 997), (1e-5, 3e-4, 10), (5, 5, 1)])
def test_the_schedule_equals_a_linspace_ramp_and_then_stays(begin, end, steps):
    schedule = LinearSchedule(begin, end, steps)
    assert schedule.epsilon == begin
    for t, expected in enumerate([*np.linspace(begin, end, steps + 1), end, end]):
        schedule.update(t)
        assert schedule.epsilon == expected


def test_no_ramp_is_built_and_time_may_go_back():
    schedule = LinearSchedule(1, 0, 2**60)
    schedule.update(2**61)
    schedule.update(np.int64(2**59))
    assert schedule.epsilon == 0.5


@pytest.fixture
def env():
    return gym.make("Acrobot-v1")


def actions(exploration, count=50):
    return [exploration.get_action("best") for _ in range(count)]


@pytest.mark.parametrize(("t", "share"), [(0, 1.0), (7, 0.3), (10, 0.0)])
def test_actions_are_random_with_probability_epsilon(env, t, share):
    exploration = LinearExploration(env, 1, 0, 10, seed=0)
    exploration.update(t)
    random = [action for action in actions(exploration, 3000) if action != "best"]
    assert len(random) / 3000 == pytest.approx(share, abs=0.03 if 0 < share < 1 else 0)
    assert set(random) == ({0, 1, 2} if share else set())


def test_the_seed_alone_decides_and_the_envs_generators_are_untouched(env):
    generators = env.np_random.bit_generator, env.action_space.np_random.bit_generator
    states = [generator.state for generator in generators]
    one, same, other = (actions(LinearExploration(env, 1, 0, 9, seed=seed)) for seed in (1, 1, 2))
    assert one == same != other
    assert [generator.state for generator in generators] == states


def test_a_pickle_goes_on_alike(env):
    exploration = LinearExploration(env, 0.5, 0, 9)
    twin = pickle.loads(pickle.dumps(exploration))
    assert actions(twin) == actions(exploration)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda env: LinearSchedule(1, 0, 0), ValueError, "nsteps"),
        (lambda env: LinearSchedule("1", 0, 5), TypeError, "eps_begin"),
        (lambda env: LinearSchedule(1, np.nan, 5), ValueError, "eps_end"),
        (lambda env: LinearSchedule(1, 0, 5).update(-1), ValueError, "t must"),
        (lambda env: LinearExploration(env, 10, 0, 5), ValueError, "eps_begin must be a prob"),
    ],
)
def test_refusals(env, call, error, message):
    with pytest.raises(error, match=message):
        call(env)
