import pickle
import re
import shutil

import numpy as np
import pytest

import framewarp as fw
from framewarp import _native
from framewarp.datasets import GrandChallenge, video_pinball
from tests.datasets import reference
from tests.datasets.reference import assert_samples
from tests.support import oracles
from tests.support.oracles import assert_same
from tests.support.recording import Play, play, save_trajectory

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("game", ["pinball", "mspacman"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stack_size": 4},
        {"quantile": 0.55, "stack_size": 2},
        {"quantile": 0.7, "split": "train", "max_steps": 5},
        {"split": "test", "action_map": list(range(100, 118))},
        {"quantile": 0.1, "action_map": {action: -action for action in range(18)}},
    ],
    ids=str,
)
def test_samples_equal_the_reference(challenge, game, options):
    wanted = reference.grand_challenge(challenge, game, **options)
    assert_samples(GrandChallenge(challenge, game, **options), wanted)


@pytest.mark.parametrize("split", ["train", "test"])
def test_video_pinball(challenge, split):
    options = {"warp": reference.pinball_84, "action_map": reference.PINBALL_ACTIONS}
    wanted = reference.grand_challenge(challenge, "pinball", split=split, stack_size=4, **options)
    assert_samples(video_pinball(str(challenge), split=split), wanted)


def test_video_pinball_ranks_by_the_first_4000_rows(tmp_path):
    screens = play("video_pinball", 300).screens
    for number, paid_row, reward in [(1, 3999, 1), (2, 4000, 100)]:
        rewards = reward * (np.arange(4001) == paid_row)
        played = Play(screens, np.full(4001, number), rewards)
        save_trajectory(tmp_path, "pinball", number, played, screens=4)
    with pytest.warns(UserWarning, match=r"1\.txt \(4000 rows, 4 screens\)"):
        data = video_pinball(tmp_path, quantile=0.5, split="all")
    assert [action for _, action in data] == [1]


def test_ties_keep_the_text_order_of_the_names(tmp_path):
    screens = play("video_pinball", 300).screens[:1]
    for number, reward in [(9, 0), (10, 0), (2, 0), (1, 5), (11, -1)]:
        save_trajectory(
            tmp_path, "g", number, Play(screens, np.array([number]), np.array([reward]))
        )
    assert [action for _, action in GrandChallenge(tmp_path, "g")] == [11, 10, 2, 9, 1]


@pytest.mark.parametrize(
    ("pipeline", "warp"),
    [
        (fw.Pipeline(), lambda rgb: rgb),
        (fw.presets.CROP_80, lambda rgb: oracles.grayscale(rgb, "float32")[35:195:2, ::2]),
        (
            fw.Pipeline().resize((60, 50), method="linear").channels_first().to_float(),
            lambda rgb: oracles.to_float(oracles.resize(rgb, (60, 50), "linear")).transpose(
                2, 0, 1
            ),
        ),
    ],
)
def test_any_pipeline_sees_rgb_screens(challenge, pipeline, warp):
    data = GrandChallenge(challenge, "mspacman", stack_size=2, pipeline=pipeline)
    assert_samples(data, reference.grand_challenge(challenge, "mspacman", stack_size=2, warp=warp))


def test_max_pool_takes_the_screen_before_within_the_trajectory(tmp_path):
    parts = [play("ms_pacman", 300)[start : start + 6] for start in (100, 200)]
    parts.sort(key=lambda part: part.rewards.sum())
    wanted = []
    for number, part in enumerate(parts):
        save_trajectory(tmp_path, "g", number, part, mode="RGBA")
        pooled = np.maximum(part.screens, part.screens[[0, 0, 1, 2, 3, 4]])
        wanted += [reference.gray_84(screen)[None, ..., None] for screen in pooled]
    data = GrandChallenge(tmp_path, "g", pipeline=fw.presets.SB3_84)
    for indices in [list(range(12)), [9, 2, 6, 4], [5]]:
        assert_same(data.get_batch(indices)[0], np.array(wanted)[indices])


def test_noise_lines_are_drawn_anew_on_each_frame(challenge):
    pipeline = fw.Pipeline().noise_lines("vertical", color=(1, 2, 3))
    noisy = GrandChallenge(challenge, "pinball", pipeline=pipeline).get_batch(range(20))[0]
    clean = GrandChallenge(challenge, "pinball", pipeline=fw.Pipeline()).get_batch(range(20))[0]
    lefts = (noisy[:, 0, 0] == (1, 2, 3)).all(axis=-1).argmax(axis=-1)
    for frame, left in zip(clean, lefts, strict=True):
        frame[0, :, left : left + 5] = (1, 2, 3)
    assert_same(noisy, clean)
    assert len(set(lefts)) > 5


def test_indexing(challenge):
    data = GrandChallenge(challenge, "mspacman", stack_size=3)
    frames, actions = reference.grand_challenge(challenge, "mspacman", stack_size=3)
    for index in [0, np.int32(7), -1, -len(data)]:
        assert_same(data[index][0], frames[index])
        assert data[index][1] == actions[index]
    for indices in [[40, 3, 3, -2, 4], np.uint8([5, 1]), []]:
        assert_same(data.get_batch(indices)[0], frames[indices])
        assert_same(data.get_batch(indices)[1], actions[indices])
    for index in [len(data), -len(data) - 1]:
        with pytest.raises(IndexError, match=f"index {index} is out of range for {len(data)}"):
            data[index]
    for indices in [[0.5], [[1]], [True], 3]:
        with pytest.raises(TypeError, match="indices must be"):
            data.get_batch(indices)
    with pytest.raises(TypeError, match="get_batch"):
        data[:2]


def test_a_split_may_be_empty(challenge):
    data = GrandChallenge(challenge, "pinball", quantile=0.1, split="train")
    assert len(data) == 0
    assert data.get_batch([])[0].shape == (0, 1, 84, 84)


def test_a_batch_decodes_each_screen_once(challenge, monkeypatch):
    decoded, warp_pngs = [], _native.warp_pngs

    def spy(pipeline, paths, *rest):
        decoded.extend(paths)
        return warp_pngs(pipeline, paths, *rest)

    monkeypatch.setattr(_native, "warp_pngs", spy)
    GrandChallenge(challenge, "pinball", stack_size=4, quantile=0.1).get_batch([1, 0, 2, 1])
    assert len(decoded) == len(set(decoded)) == 6


def test_a_batch_of_several_native_calls(challenge, monkeypatch):
    data = GrandChallenge(challenge, "pinball", stack_size=2, pipeline=fw.Pipeline().max_pool())
    wanted = data.get_batch(range(len(data)))
    monkeypatch.setattr("framewarp.datasets._recordings._SCREENS_A_CALL", 7)
    assert_samples(data, wanted)


def test_a_copy_works_from_another_directory(challenge, tmp_path, monkeypatch):
    monkeypatch.chdir(challenge)
    copy = pickle.loads(pickle.dumps(GrandChallenge(".", "Ms_PacMan")))
    monkeypatch.chdir(tmp_path)
    assert_samples(copy, reference.grand_challenge(challenge, "mspacman"))


def test_stray_files_and_other_spellings_change_nothing(root, challenge):
    texts, screens = root / "trajectories/mspacman", root / "screens/mspacman/10"
    for folder in [root, texts.parent, texts, screens.parent, screens]:
        for name in [".DS_Store", "Thumbs.db", "._2.txt", "._3.png", "notes.txt", "2 copy.txt"]:
            (folder / name).write_bytes(b"\0\5\26\7")
    (texts / "2.txt").rename(texts / "2.TXT")
    (screens / "3.png").rename(screens / "0003.PNG")
    assert_samples(
        GrandChallenge(root, "mspacman"), reference.grand_challenge(challenge, "mspacman")
    )


def test_two_files_for_one_screen_are_refused(root):
    shutil.copy(root / "screens/pinball/2/3.png", root / "screens/pinball/2/03.png")
    with pytest.raises(ValueError, match=r"both 0?3\.png and 0?3\.png"):
        GrandChallenge(root, "pinball")


@pytest.mark.parametrize(("game", "last"), [("pinball", 12), ("mspacman", 11)])
def test_rows_past_the_last_screen_are_dropped_but_still_rank(root, game, last):
    for number in range(last - 6, last + 1):
        (root / f"screens/{game}/57/{number}.png").unlink()
    shutil.rmtree(root / f"screens/{game}/9")
    with pytest.warns(UserWarning, match=r"57\.txt \(12 rows, 5 screens\)") as caught:
        data = GrandChallenge(root, game, stack_size=2)
    assert "9.txt (8 rows, 0 screens)" in str(caught[0].message)
    assert_samples(data, reference.grand_challenge(root, game, stack_size=2))


@pytest.mark.parametrize(
    ("game", "number", "line"),
    [("pinball", 4, 6), ("pinball", 1, 3), ("mspacman", 4, 7), ("mspacman", 0, 3)],
)
def test_a_missing_screen_is_named_with_its_line(root, game, number, line):
    (root / f"screens/{game}/31/{number}.png").unlink()
    with pytest.raises(FileNotFoundError, match=rf"31.{number}\.png .*31\.txt, line {line}$"):
        GrandChallenge(root, game)


def warned(root, game):
    with pytest.warns(UserWarning, match=r"\.txt") as caught:
        GrandChallenge(root, game)
    return "\n".join(str(warning.message) for warning in caught)


def keep_rows(root, game, number, rows):
    path = root / f"trajectories/{game}/{number}.txt"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:2] + lines[2:][rows]))


@pytest.mark.parametrize("game", ["pinball", "mspacman"])
@pytest.mark.parametrize("rows", [0, 9])
@pytest.mark.parametrize("options", [{}, {"quantile": 0.1}, {"max_steps": 3}], ids=str)
def test_screens_past_the_last_row_are_pointed_out_chosen_or_not(root, game, rows, options):
    keep_rows(root, game, 31, slice(rows))
    with pytest.warns(UserWarning, match=rf"last row of .*31\.txt \({rows} rows, 10 screens\)$"):
        data = GrandChallenge(root, game, **options)
    assert_samples(data, reference.grand_challenge(root, game, **options))


def test_screens_without_a_trajectory_file_are_pointed_out(root):
    (root / "trajectories/pinball/31.txt").rename(root / "trajectories/pinball/31.csv")
    (root / "screens/pinball/500").mkdir()
    with pytest.warns(UserWarning, match=r"no trajectory file for the screens in [^;]*31$"):
        GrandChallenge(root, "pinball")


@pytest.mark.parametrize("rows", [4, 9])
def test_a_lost_first_screen_is_pointed_out_when_rows_are_lost_too(root, rows):
    keep_rows(root, "mspacman", 31, slice(rows))
    (root / "screens/mspacman/31/0.png").unlink()
    assert re.search(r"31\.txt is of version 2.*31.0\.png.*off by one", warned(root, "mspacman"))


def test_one_lost_first_row_of_version_1_is_pointed_out(root):
    keep_rows(root, "pinball", 31, slice(1, None))
    with pytest.warns(UserWarning, match=r"31\.txt \(9 rows, 10 screens\)"):
        GrandChallenge(root, "pinball")


@pytest.mark.parametrize(("game", "lost"), [("pinball", 2), ("mspacman", 1)])
def test_lost_first_rows_are_pointed_out(root, game, lost):
    keep_rows(root, game, 31, slice(lost, None))
    assert f"31.txt, line 3: the rows begin at frame {lost} " in warned(root, game)


def test_an_action_outside_the_map_is_named_with_its_line(tmp_path):
    played = Play(play("video_pinball", 300).screens[:3], np.array([0, 1, 2]), np.zeros(3, int))
    save_trajectory(tmp_path, "g", 7, played)
    with pytest.raises(ValueError, match=r"7\.txt, line 5: action 2 is not in action_map"):
        GrandChallenge(tmp_path, "g", action_map=[0, 1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"game": "pong"}, ValueError, "unknown game 'pong'.*mspacman, pinball"),
        ({"game": None}, TypeError, "game must be a string"),
        ({"root": "nowhere"}, FileNotFoundError, "nowhere does not exist"),
        ({"quantile": 0.09}, ValueError, "keeps none of the 10 trajectories"),
        ({"quantile": 0}, ValueError, "quantile must be above 0"),
        ({"quantile": 1.5}, ValueError, "at most 1, got 1.5"),
        ({"quantile": float("nan")}, ValueError, "got nan"),
        ({"quantile": "1"}, TypeError, "quantile must be a number"),
        ({"split": "valid"}, ValueError, "split must be one of 'all', 'train', 'test'"),
        ({"stack_size": 0}, ValueError, "stack_size must be at least 1"),
        ({"max_steps": 2.0}, TypeError, "max_steps must be an integer"),
        ({"pipeline": np.flipud}, TypeError, "pipeline must be"),
        ({"action_map": [0.5] * 18}, TypeError, "action_map must be"),
        ({"action_map": 3}, TypeError, "action_map must be"),
    ],
)
def test_bad_arguments(challenge, options, error, message):
    with pytest.raises(error, match=message):
        GrandChallenge(**{"root": challenge, "game": "pinball", **options})
