"""Every game that ale-py ships and supports."""

from functools import partial

import ale_py
import gymnasium as gym
import numpy as np
import pytest

from framewarp.wrappers import AtariPreprocessing
from tests.support.pairs import PAIRS, each_pair
from tests.support.play import assert_plays_alike, game

ROMS = [
    name
    for name in ale_py.roms.get_all_rom_ids()
    if ale_py.ALEInterface.isSupportedROM(ale_py.roms.get_rom_path(name))
]
# Upstream, too, takes these with its defaults only if they have the full action space.
WITHOUT_NOOP = ["backgammon", "video_checkers"]


def test_the_sweep_has_the_games():
    assert len(ROMS) >= 100


@pytest.mark.once
@pytest.mark.torch
@pytest.mark.parametrize("name", ROMS)
def test_trajectories_equal_upstreams(name):
    make = partial(game, name, full_action_space=name in WITHOUT_NOOP)
    assert_plays_alike(make, *PAIRS["AtariPreprocessing"], 150, path="direct")
    assert_plays_alike(make, *PAIRS["AtariWrapper"], 50, path="direct")


@pytest.mark.parametrize("name", WITHOUT_NOOP)
def test_noops_are_refused_in_a_game_that_has_none(name):
    with pytest.raises(ValueError, match="pass noop_max=0"):
        AtariPreprocessing(game(name))


@each_pair
def test_odd_palette_indices(ours, theirs):
    """Air Raid loses its colour on some frames. There ALE's gray is not the gray of its RGB."""
    assert_plays_alike(partial(game, "air_raid"), ours, theirs, 150, path="direct")

    env = game("air_raid")
    env.reset()
    odd_frames = 0
    for _ in range(600):
        env.step(0)
        odd_frames += np.any(env.unwrapped.ale.getScreen() % 2)
    assert odd_frames > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["enduro", "riverraid", "ms_pacman"])
@pytest.mark.parametrize("gray", [True, False])
def test_long_runs_of_busy_screens(name, gray):
    ours, theirs = (
        partial(wrapper, grayscale_obs=gray)
        for wrapper in (AtariPreprocessing, gym.wrappers.AtariPreprocessing)
    )
    assert_plays_alike(partial(game, name), ours, theirs, 600, path="direct")
