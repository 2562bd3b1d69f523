"""Nested spaces, and the rule for whether an observation fits."""

import itertools

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple

from framewarp._spaces import fit, gather, leaves, nest, pick, replace, replace_spaces

SCREEN = Box(0, 255, (2, 3), np.uint8)
SPACE = Dict([("z", Tuple([SCREEN, Text(3)])), ("a", Dict(count=Discrete(4))), ("none", Dict())])
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]


@pytest.mark.parametrize("came", INTEGERS)
def test_an_integer_passes_exactly_if_the_cast_keeps_it(came):
    limits = np.iinfo(came)
    numbers = [0, 1, 2, -1, 127, 128, 999, 2049, 70000, 2**24 + 1, 2**53 + 1]
    numbers = [limits.min, limits.max, *(n for n in numbers if limits.min <= n <= limits.max)]
    for number, dtype in itertools.product(numbers, map(np.dtype, [*INTEGERS, "?", *"efd"])):
        value = np.array([0, number], came)
        with np.errstate(over="ignore"):
            is_kept = value.astype(dtype).tolist()[1] == number  # Python compares exactly.
        if is_kept:
            result = fit(value, (2,), dtype)
            assert (result.dtype, result.tolist()) == (dtype, [0, number])
        else:
            with pytest.raises(ValueError, match=f"value {number}, which the {dtype}"):
                fit(value, (2,), dtype)


def test_floats_stay_floats():
    assert fit(0.1, (), np.dtype(np.float32)) == np.float32(0.1)
    for value in 1.0, None, "1":
        with pytest.raises(TypeError, match=r"observation\['a'\]\[0\] has dtype"):
            fit(value, (), np.dtype(np.int64), ("a", 0))


def test_nothing_is_broadcast():
    with pytest.raises(ValueError, match=r"shape \(3,\), but its space declares \(2, 3\)"):
        fit(np.zeros(3, np.uint8), SCREEN.shape, SCREEN.dtype)


def test_an_observation_comes_apart_and_together():
    assert [path for path, _ in leaves(SPACE)] == [("z", 0), ("z", 1), ("a", "count")]
    observation = {"z": (1, "ab"), "a": {"count": 3}, "none": {}}
    assert nest(SPACE, {path: pick(observation, path) for path, _ in leaves(SPACE)}) == observation


def test_replacing_keeps_the_order_and_shares_nothing():
    observation = SPACE.sample()
    space = replace_spaces(SPACE, {("a", "count"): SCREEN, ("z", 1): Discrete(2)})
    result = replace(observation, {("a", "count"): SCREEN.sample(), ("z", 1): 1})
    assert result in space
    assert list(result) == list(space) == ["z", "a", "none"]
    assert np.array_equal(result["z"][0], observation["z"][0])
    assert not np.shares_memory(result["z"][0], observation["z"][0])


def test_gathering_applies_the_rule_to_each_leaf():
    good = SPACE.sample()
    assert gather(SPACE, [good, good])["z"][0].shape == (2, 2, 3)
    with pytest.raises(ValueError, match=r"observation\['z'\]\[0\].*999"):
        gather(SPACE, [good, replace(good, {("z", 0): np.full((2, 3), 999, np.uint16)})])
