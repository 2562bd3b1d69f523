import gymnasium as gym
import numpy as np
import pytest
import sklearn.utils

from framewarp.datasets import load_demonstrations
from tests.support.oracles import assert_same
from tests.support.recording import save_claims


def mountain_car_episodes():
    env, episodes = gym.make("MountainCar-v0"), []
    for seed in range(9):
        env.reset(seed=seed)
        actions = np.random.default_rng(seed).integers(3, size=(40 - 3 * seed, 1))
        episodes.append((np.array([env.step(action)[0] for (action,) in actions]), actions))
    return episodes


def hopper_episodes():
    """Of Hopper's shapes, with zeros where they could be taken for padding."""
    rng, episodes = np.random.default_rng(0), []
    for length in rng.integers(5, 41, size=9):
        observations = rng.normal(size=(length, 11)) * (rng.random((length, 11)) < 0.7)
        observations[2] = 0
        episodes.append((observations, rng.normal(size=(length, 3))))
    return episodes


def save(path, episodes, flat=False):
    obs, acs = (
        np.array([np.pad(part, [(0, 40 - len(part)), (0, 0)]) for part in parts])
        for parts in zip(*episodes, strict=True)
    )
    np.savez(path, obs=obs, acs=acs[..., 0] if flat else acs, other=np.array([{}]))
    return path


@pytest.mark.parametrize(("quantile", "seed"), [(1.0, 0), (0.5, 7), (0.12, 0)])
@pytest.mark.parametrize(
    ("make", "flat", "score", "key"),
    [
        (mountain_car_episodes, True, "mountain_car", lambda obs: obs[:, 0].sum()),
        (mountain_car_episodes, False, np.mean, np.mean),
        (hopper_episodes, False, "hopper", lambda obs: np.mean([v for v in obs[:, 4] if v])),
        (hopper_episodes, False, lambda obs: 0, lambda obs: 0),
    ],
)
def test_steps_equal_the_reference(tmp_path, make, flat, score, key, quantile, seed):
    episodes = make()
    path = save(tmp_path / "a.npz", episodes, flat)
    kept = sorted(episodes, key=lambda episode: key(episode[0]))[-int(quantile * 9) :]
    wanted = sklearn.utils.shuffle(*map(np.concatenate, zip(*kept, strict=True)), random_state=seed)
    obs, acs = load_demonstrations(path, quantile=quantile, score=score, seed=seed)
    assert_same(obs, wanted[0])
    assert_same(acs, wanted[1])


@pytest.mark.parametrize("score", ["hopper", "mountain_car", np.max])
def test_an_episode_of_padding_alone_ranks_last(tmp_path, score):
    episodes = [(-np.ones((length, 5)), np.ones((length, 1))) for length in (4, 0)]
    path = save(tmp_path / "a.npz", episodes)
    assert load_demonstrations(path, quantile=0.5, score=score)[0].shape == (4, 5)


def test_padding_that_has_actions_is_pointed_out(tmp_path):
    np.savez(tmp_path / "a.npz", obs=[[[1], [2], [0]], [[1], [0], [0]]], acs=[[1, 1, 0], [1, 2, 0]])
    with pytest.warns(UserWarning, match=r"a\.npz: dropped 1 .* step 1 of episode 1"):
        assert len(load_demonstrations(tmp_path / "a.npz", score="mountain_car")[0]) == 3


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({}, {"quantile": 0.4}, "keeps none of the 2 episodes"),
        ({}, {"score": "walker"}, "score must be one of 'hopper', 'mountain_car'"),
        ({}, {"score": "hopper"}, r"a\.npz.*5 or more components"),
        ({}, {"score": lambda obs: np.nan}, r"a\.npz: the score of episode 0 is NaN"),
        ({"acs": None}, {}, r"a\.npz has no key 'acs'; it has: obs"),
        ({"acs": np.ones((2, 4))}, {}, r"a\.npz: 'acs' is float64 of shape \(2, 4\)"),
        ({"obs": np.ones((2, 3))}, {}, r"a\.npz: 'obs' is float64 of shape \(2, 3\)"),
        ({"obs": np.array([print])}, {}, r"a\.npz.*never unpickled"),
    ],
)
def test_bad_input(tmp_path, arrays, options, message):
    arrays = {"obs": np.ones((2, 3, 2)), "acs": np.ones((2, 3)), **arrays}
    np.savez(tmp_path / "a.npz", **{key: a for key, a in arrays.items() if a is not None})
    with pytest.raises(ValueError, match=message):
        load_demonstrations(tmp_path / "a.npz", **{"score": "mountain_car", **options})


@pytest.mark.parametrize(("episodes", "message"), [(10**12, "limit"), (10**5, "does not fit")])
def test_a_claimed_size_is_refused_from_the_header(tmp_path, episodes, message):
    path = save_claims(tmp_path / "a.npz", (episodes, 1000, 11), "<f8", "obs", "acs")
    with pytest.raises(ValueError, match=rf"a\.npz.*{message}"):
        load_demonstrations(path, score="hopper")
