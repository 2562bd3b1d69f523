import multiprocessing
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from framewarp.datasets import GrandChallenge, RolloutFrames, RolloutPairs, for_torch, prepare

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore:This DataLoader will create")]

# Where there is a choice, forking saves each worker the seconds that importing torch takes.
QUICKEST = multiprocessing.get_all_start_methods()[0]


def counted(samples):
    return Counter(np.asarray(sample).tobytes() for sample in samples)


def loaded(dataset, workers, context=QUICKEST):
    context = context if workers else None
    loader = DataLoader(dataset, 7, num_workers=workers, multiprocessing_context=context)
    return counted(torch.cat(list(loader)))


@pytest.mark.parametrize("prepared", [False, True])
def test_indexed_samples_come_once_each(challenge, tmp_path, prepared):
    root = prepare(challenge, "mspacman", tmp_path) if prepared else challenge
    data = GrandChallenge(root, "mspacman", stack_size=4)
    loader = DataLoader(data, 8, shuffle=True, num_workers=3, multiprocessing_context=QUICKEST)
    frames, actions = map(torch.cat, zip(*loader, strict=True))
    assert (frames.dtype, actions.dtype) == (torch.uint8, torch.int64)
    samples = zip(frames.numpy(), actions.tolist(), strict=True)
    assert Counter((f.tobytes(), a) for f, a in samples) == Counter(
        (f.tobytes(), a) for f, a in data
    )


def test_a_subclass_keeps_its_transform(challenge):
    class Inverted(GrandChallenge):
        def __getitem__(self, index):
            return ~super().__getitem__(index)[0]

    frames, _ = GrandChallenge(challenge, "pinball").get_batch(range(5))
    assert np.array_equal(next(iter(DataLoader(Inverted(challenge, "pinball"), 5))), ~frames)


@pytest.mark.parametrize("workers", [0, 2, 4])
def test_workers_give_the_samples_of_one_process(rollouts, workers):
    frames = RolloutFrames(rollouts, noise="both", seed=5)
    pairs = RolloutPairs(rollouts, count=50, rgb=True, noise="vertical", seed=5)
    assert loaded(for_torch(frames), workers) == counted(frames)
    assert loaded(for_torch(pairs), workers) == counted(pairs)


def test_spawned_workers(rollouts):
    pairs = RolloutPairs(rollouts, count=10, noise="both", seed=5)
    assert loaded(for_torch(pairs), 2, "spawn") == counted(pairs)


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0), np.random.RandomState(0)])
def test_no_two_workers_or_epochs_share_their_draws(rollouts, seed):
    dataset = for_torch(RolloutPairs(rollouts[:1] * 2, count=10, noise="both", seed=seed))
    assert len(loaded(dataset, 2) + loaded(dataset, 2)) == 20


def test_other_iterables_are_refused():
    with pytest.raises(TypeError, match="RolloutFrames or RolloutPairs, got list"):
        for_torch([1, 2])
