import platform
import subprocess
import sys

import cv2
import numpy as np
import pytest

import framewarp
from framewarp._cli import main
from framewarp.wrappers import AtariPreprocessing


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spoil(monkeypatch, at_step, change):
    """Make our wrapper wrong on one step."""
    step = AtariPreprocessing.step
    steps = iter(range(1, 1000))

    def spoiled(self, action):
        result = list(step(self, action))
        if next(steps) == at_step:
            change(result)
        return tuple(result)

    monkeypatch.setattr(AtariPreprocessing, "step", spoiled)


def add_to_corner(amount):
    def change(result):
        result[0][0, 0] += amount

    return change


def test_the_command_from_end_to_end(tmp_path):
    command = [sys.executable, "-m", "framewarp", "compare", "ALE/Breakout-v5", "--steps", "300"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "identical over 300 steps" in result.stdout
    assert result.stdout.count("steps/s") == 2
    assert "300/300" in result.stderr
    picture = cv2.imread(str(tmp_path / "framewarp-compare.png"))
    assert np.any(np.all(picture == (72, 72, 200), axis=-1)), "Breakout's red bricks, as BGR"


@pytest.mark.parametrize("env_id", ["ale_py:ALE/AirRaid-v5", "PongNoFrameskip-v4"])
def test_other_ids_and_pictures(env_id, tmp_path):
    assert main(["compare", env_id, "--steps", "1", "--picture", "étapes.JPG"]) == 0
    assert (tmp_path / "étapes.JPG").read_bytes().startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("name", "env_id"),
    [
        ("ms_pacman", "ALE/MsPacman-v5"),
        ("Breakout-v5", "ALE/Breakout-v5"),
        ("ALE/Pong", "ALE/Pong-v5"),
        ("backgammon", "ALE/Backgammon-v5"),  # It has no NOOP.
    ],
)
def test_a_game_by_its_name(name, env_id, capsys):
    assert main(["compare", name, "--steps", "2"]) == 0
    assert capsys.readouterr().out.startswith(f"{env_id}: identical")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            add_to_corner(2),
            "step 3, the observation differs in 1 of 28,224 values, by at most 2",
        ),
        (lambda result: result.__setitem__(1, 7.0), "gives 0.0 and the candidate 7.0"),
        (lambda result: result.__setitem__(3, True), "At step 3, the truncated differs"),
        (lambda result: result[4].update(lives=0), "At step 3, the info.lives differs"),
    ],
)
def test_the_first_difference_is_named_and_fails(change, words, monkeypatch, capsys):
    spoil(monkeypatch, 3, change)
    assert main(["compare", "ALE/Breakout-v5", "--steps", "9"]) == 1
    assert words in capsys.readouterr().out


def test_a_difference_at_the_reset(monkeypatch, capsys):
    reset = AtariPreprocessing.reset
    monkeypatch.setattr(AtariPreprocessing, "reset", lambda *a, **k: (reset(*a, **k)[0], {}))
    assert main(["compare", "ALE/Breakout-v5"]) == 1
    assert "At the first reset, the info.lives differs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("machine", "amount", "code", "words"),
    [
        ("aarch64", 1, 0, "expected on ARM"),
        ("arm64", 2, 1, "DIFFERENT"),
        ("x86_64", 1, 1, "DIFFERENT"),
    ],
)
def test_only_arm_may_round_otherwise(machine, amount, code, words, monkeypatch, capsys):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    spoil(monkeypatch, 3, add_to_corner(amount))
    assert main(["compare", "ALE/Breakout-v5", "--steps", "9"]) == code
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ALE/Brekout-v5"], "Did you mean ALE/Breakout-v5?"),
        (["not an id"], "ALE/Breakout-v5"),
        (["ALE/Breakout-v9"], "v9"),
        (["CartPole-v1"], "CartPole-v1 is not an ALE game"),
        (["ALE/Pong-v5", "--steps", "0"], "--steps must be at least 1"),
        (["ALE/Pong-v5", "--picture", "stages.txt"], "must name an image file"),
        (["ALE/Pong-v5", "--picture", "stages"], "must name an image file"),
        (["ALE/Pong-v5", "--picture", "nowhere/stages.png"], "a folder that exists"),
    ],
)
def test_bad_input_gets_one_line(arguments, words, capsys, tmp_path):
    assert main(["compare", *arguments]) == 2
    output, errors = capsys.readouterr()
    assert words in errors
    assert (output, errors.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module", "package"), [("cv2", "opencv-python-headless"), ("ale_py", "ale-py")]
)
def test_a_missing_extra_gets_one_line(module, package, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    for loaded in "framewarp._cli._compare_game", "framewarp.testing._picture":
        monkeypatch.delitem(sys.modules, loaded, raising=False)
        monkeypatch.delattr(loaded, raising=False)
    assert main(["compare", "ALE/Pong-v5"]) == 2
    errors = capsys.readouterr().err
    assert f"pip install {package}" in errors
    assert errors.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--version"], 0, framewarp.__version__),
        (["--help"], 0, "compare"),
        (["prepare", "--help"], 0, "usage: framewarp prepare"),
        ([], 2, "usage: framewarp"),
    ],
)
def test_the_command_line(arguments, code, words, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == code
    assert words in "".join(capsys.readouterr())
