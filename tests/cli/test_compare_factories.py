import sys
from pathlib import Path

import pytest

from framewarp._cli import main

ENVS = """
import gymnasium as gym
from tests.support.envs import Counter

def plain():
    return Counter()

def cart_pole():
    return gym.make("CartPole-v1")

def brighter():
    return Counter(first=1)

def whole_rewards():
    return gym.wrappers.TransformReward(Counter(), int)

def forgetful():
    Counter()

def broken():
    return {}["key"]

def leaving():
    raise SystemExit(0)

size = 3
"""


@pytest.fixture(autouse=True)
def _beside_a_users_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_envs.py").write_text(ENVS)
    yield
    sys.modules.pop("my_envs", None)


def against(candidate, *options):
    return main(["compare", "--reference", "my_envs:plain", "--candidate", candidate, *options])


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (
            ["my_envs:cart_pole", "--reference", "my_envs:cart_pole"],
            0,
            "Identical over 1,000 steps",
        ),
        (["my_envs:plain", "--steps", "5", "--seed", "3"], 0, "x as fast"),
        (["my_envs:whole_rewards"], 1, "At step 1, the reward differs in dtype"),
        (["my_envs:whole_rewards", "--steps", "5", "--ignore-types"], 0, "Identical"),
        (["my_envs:brighter", "--steps", "5", "--ignore", "observation"], 0, "Identical"),
    ],
)
def test_the_verdict(arguments, code, words, capsys):
    assert against(*arguments) == code
    assert words in capsys.readouterr().out
    assert not Path("framewarp-compare.png").exists()


@pytest.mark.parametrize(
    ("options", "name"), [([], "framewarp-compare.png"), (["--picture", "a.png"], "a.png")]
)
def test_a_difference_of_arrays_is_drawn(options, name, capsys):
    assert against("my_envs:brighter", *options) == 1
    assert capsys.readouterr().out.endswith(f"{name}\n")
    assert Path(name).read_bytes().startswith(b"\x89PNG")


def test_the_verdict_stands_without_its_picture(capsys):
    Path("framewarp-compare.png").mkdir()
    assert against("my_envs:brighter") == 1
    assert "saved no picture" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["my_envs"], "--candidate must be MODULE:FUNCTION"),
        (["my_envs.py:plain"], "--candidate must be MODULE:FUNCTION"),
        (["your_envs:plain"], "No module named 'your_envs'"),
        (["my_envs:plane"], "has no 'plane'"),
        (["my_envs:size"], "must be a function"),
        (["my_envs:forgetful"], "must return the env itself"),
        (["my_envs:leaving"], "called sys.exit(0)"),
        (["my_envs:plain", "--seed", "-1"], "seed must be at least 0"),
        (["my_envs:plain", "pong"], "leave out ENV_ID"),
    ],
)
def test_bad_input_gets_one_line(arguments, words, capsys):
    assert against(*arguments) == 2
    output, errors = capsys.readouterr()
    assert words in errors
    assert (output, errors.count("\n")) == ("", 1)


def test_both_factories_are_needed(capsys):
    assert main(["compare", "--reference", "my_envs:plain"]) == 2
    assert "both --reference and --candidate" in capsys.readouterr().err


def test_an_error_of_the_users_has_its_traceback_and_is_no_verdict(capsys):
    assert against("my_envs:broken") == 2
    errors = capsys.readouterr().err
    assert "in broken" in errors
    assert errors.endswith("KeyError: 'key' (This came from the candidate's factory.)\n")
