import functools
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import skimage.transform
from hypothesis import example, given, settings
from hypothesis import strategies as st

from framewarp.datasets import RolloutFrames, RolloutPairs, rollout_files
from tests.datasets import reference
from tests.support.oracles import assert_same
from tests.support.recording import save_claims

pytestmark = pytest.mark.filterwarnings("error")

wanted_frames = functools.cache(reference.rollout)


def assert_close(samples, wanted):
    samples, wanted = np.array(list(samples)), np.array(list(wanted))
    assert (samples.shape, samples.dtype) == (wanted.shape, np.float32)
    assert np.abs(samples - wanted).max() <= 1e-6


def save_numbered(path, start, length=101):
    """A small rollout whose frames hold their numbers."""
    numbers = np.arange(start, start + length, dtype=np.float32)
    np.savez_compressed(path, observations=np.tile(numbers[:, None, None, None], (1, 6, 6, 4)))
    return path


def test_gray_frames_are_the_newest_observation_unchanged(rollouts):
    wanted = np.concatenate([wanted_frames(path, False) for path in rollouts])
    assert_same(np.array(list(RolloutFrames(map(str, rollouts)))), wanted)


@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize("noise", ["none", "vertical", "horizontal", "both"])
def test_a_random_state_gives_the_original_draws(rollouts, rgb, noise):
    files, state = rollouts[:2], np.random.RandomState(3)
    first, second = (wanted_frames(path, rgb) for path in files)
    assert_close(
        RolloutFrames(files, rgb=rgb, noise=noise, seed=np.random.RandomState(3)),
        [reference.with_lines(frame, noise, state) for frame in [*first, *second]],
    )
    state.seed(4)
    assert_close(
        RolloutPairs(files, count=41, rgb=rgb, noise=noise, seed=np.random.RandomState(4)),
        [*reference.pairs(first, 21, noise, state), *reference.pairs(second, 20, noise, state)],
    )


@settings(max_examples=40)
@given(height=st.integers(1, 400), width=st.integers(1, 400), extremes=st.booleans())
@example(height=210, width=160, extremes=False)
@example(height=84, width=84, extremes=False)
@example(height=16_384, width=3, extremes=True)
def test_any_rgb_frame_is_resized_as_scikit_image_does(tmp_path_factory, height, width, extremes):
    frames = np.random.default_rng(0).integers(256, size=(1, height, width, 3), dtype=np.uint8)
    if extremes:
        frames = np.where(frames > 20, 255, 0).astype(np.uint8)
    path = tmp_path_factory.getbasetemp() / "noise.npz"
    np.savez(path, frames=frames)
    (sample,) = RolloutFrames([path], rgb=True)
    assert_close([sample], [skimage.transform.resize(frames[0] / 255, (84, 84), order=0)])
    assert 0 <= sample.min() <= sample.max() <= 1


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("convert", [np.asfortranarray, np.float64, lambda x: x.astype(">f4")])
def test_other_ways_to_store_the_array_read_alike(tmp_path, save, convert):
    observations = np.random.default_rng(0).random((9, 84, 84, 4), np.float32)
    save(tmp_path / "a.npz", observations=convert(observations))
    assert_same(np.array(list(RolloutFrames([tmp_path / "a.npz"]))), observations[..., 3:])


@pytest.mark.parametrize("make", [RolloutFrames, functools.partial(RolloutPairs, count=20)])
def test_seeds(rollouts, make):
    def two_passes(seed):
        samples = make([rollouts[0]] * 2, noise="both", seed=seed)
        return np.array(list(samples)), np.array(list(samples))

    first, second = two_passes(1)
    assert np.array_equal(first, second)
    assert not np.array_equal(*np.split(first, 2)), "each file has its own draws"
    assert not np.array_equal(first, two_passes(2)[0])
    assert not np.array_equal(*two_passes(None))
    assert not np.array_equal(*two_passes(np.random.default_rng(1)))


def test_pairs_reach_the_ends_of_their_ranges(tmp_path):
    pairs = RolloutPairs([save_numbered(tmp_path / "a.npz", 0, 103)], count=5000, seed=0)
    firsts, seconds = np.array(list(pairs))[:, 0, 0, 0].T
    assert (set(firsts), set(seconds)) == (set(range(2 + 48 + 1)), set(range(50, 2 + 98 + 1)))


def flip_a_byte(data):
    return data[:400] + bytes([data[400] ^ 1]) + data[401:]


def wrong_checksum(data):
    at = data.rindex(b"PK\1\2") + 16
    return data[:at] + bytes(4) + data[at + 4 :]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-30], flip_a_byte, wrong_checksum]
)
def test_a_corrupt_file_is_skipped_whole_and_shares_no_pairs(tmp_path, damage):
    files = [save_numbered(tmp_path / f"{n}.npz", 1000 * n, 1000) for n in range(4)]
    files[3].write_bytes(damage(files[3].read_bytes()))
    with pytest.warns(UserWarning, match=r"3\.npz is corrupt"):
        assert [frame[0, 0, 0] for frame in RolloutFrames(files[::-1])][::1000] == [2000, 1000, 0]
    with pytest.warns(UserWarning, match=r"3\.npz is corrupt"):
        pairs = list(RolloutPairs(files, count=8))
    assert [pair[0, 0, 0, 0] // 1000 for pair in pairs] == [0, 0, 0, 1, 1, 1, 2, 2]
    with pytest.warns(UserWarning, match="corrupt"), pytest.raises(ValueError, match="no pairs"):
        list(RolloutPairs(files[3:]))


def test_damage_at_any_byte_is_named_or_harmless(tmp_path):
    path = save_numbered(tmp_path / "a.npz", 0, 80)
    sound, wanted, messages = path.read_bytes(), np.array(list(RolloutFrames([path]))), []
    for at, byte in enumerate(sound):
        for mask in (1, 128):
            path.write_bytes(sound[:at] + bytes([byte ^ mask]) + sound[at + 1 :])
            try:
                assert_same(np.array(list(RolloutFrames([path]))), wanted)
            except (UserWarning, ValueError) as error:
                messages.append(str(error))
    assert len(messages) > len(sound)
    assert all(str(path) in message for message in messages)


def test_a_file_too_short_for_a_pair_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"a\.npz is too short for a pair: it has 100 frames"):
        list(RolloutPairs([save_numbered(tmp_path / "a.npz", 0, 100)]))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ram": np.zeros(3)}, "has no key 'observations'; it has: ram"),
        ({"observations": np.array([print])}, "never unpickled"),
        ({"observations": np.zeros((2, 84, 84, 4), np.uint8)}, "is uint8 .* wanted floats"),
        ({"observations": np.zeros((2, 4, 84, 84))}, r"wanted floats of shape \(T, H, W, 4\)"),
    ],
)
def test_a_sound_file_of_the_wrong_kind_is_an_error(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=rf"a\.npz.*{message}"):
        list(RolloutFrames([tmp_path / "a.npz"]))


def test_a_file_that_is_not_there_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.npz"):
        list(RolloutFrames([tmp_path / "a.npz"]))


def test_a_claimed_size_is_refused_from_the_header(tmp_path):
    path = save_claims(tmp_path / "a.npz", (10**9, 210, 160, 3), "|u1", "frames")
    with pytest.raises(ValueError, match=r"a\.npz.*limit of 16 GiB"):
        list(RolloutFrames([path], rgb=True))
    save_claims(path, (100_000, 210, 160, 3), "|u1", "frames")
    with pytest.warns(UserWarning, match="does not fit the size of its data"):
        assert list(RolloutFrames([path], rgb=True)) == []
    for shape in [(1, 16_385, 1, 3), (1_000_000, 1, 1, 3), (5, 0, 1, 3)]:
        np.savez_compressed(path, frames=np.zeros(shape, np.uint8))
        with pytest.raises(ValueError, match=r"a\.npz.*the limits"):
            list(RolloutFrames([path], rgb=True))


def test_an_entry_that_is_no_array_is_corrupt(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("observations.npy", b"\x93NUMPY\1\0\4\0{((\n")
    with pytest.warns(UserWarning, match=r"a\.npz is corrupt"):
        assert list(RolloutFrames([tmp_path / "a.npz"])) == []


@pytest.mark.parametrize("make", [RolloutFrames, functools.partial(RolloutPairs, count=200)])
def test_memory_does_not_grow_with_the_number_of_files(rollouts, make):
    def peak(files):
        tracemalloc.start()
        try:
            for index, sample in enumerate(make(files, rgb=True)):
                if index % 20 == 0:
                    kept.append(sample)  # As a shuffle buffer does.
            return tracemalloc.get_traced_memory()[1] - sum(sample.nbytes for sample in kept)
        finally:
            tracemalloc.stop()
            kept.clear()

    kept = []
    assert peak(rollouts[:1] * 10) < 1.3 * peak(rollouts[:1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"noise": "back_flicker"}, ValueError, "noise must be one of 'none'"),
        ({"count": -1}, ValueError, "count must be at least 0"),
        ({"seed": "a"}, TypeError, "seed must be"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"files": "a.npz"}, TypeError, "files must be a list"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        RolloutPairs(**{"files": [], **options})


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_rollout_files_finds_each_game_at_any_depth(tmp_path):
    games = {"space_invaders": "SpaceInvaders", "mspacman": "MsPacman", "battlezone": "BattleZone"}
    for game, env in games.items():
        folder = tmp_path / "train" / f"{env}NoFrameskip-v4"
        files = touch(folder, "a2c/1/x.npz", "a2c/2.NPZ", "z.npz")
        touch(folder, ".DS_Store", "._z.npz", "notes.txt", ".trash/y.npz")
        assert rollout_files(tmp_path, game, "train") == files
        assert rollout_files(tmp_path, folder.name, "train") == files
    with pytest.raises(ValueError, match=r"unknown game 'pong'.*BattleZoneNoFrameskip-v4, MsPac"):
        rollout_files(tmp_path, "pong", "train")
    with pytest.raises(ValueError, match="split must be one of"):
        rollout_files(tmp_path, "mspacman", "all")
    touch(tmp_path, "train/MsPacman-v5/notes.txt")
    with pytest.raises(ValueError, match="could be any of MsPacman-v5, MsPacmanNoFrameskip-v4"):
        rollout_files(tmp_path, "mspacman", "train")
    with pytest.raises(FileNotFoundError, match=r"no \.npz files"):
        rollout_files(tmp_path, "MsPacman-v5", "train")


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_linked_folders_are_searched_once(tmp_path):
    folder = tmp_path / "train/EnduroNoFrameskip-v4"
    touch(tmp_path, "elsewhere/x.npz")
    touch(folder, "b/y.npz")
    for link, target in [("a", tmp_path / "elsewhere"), ("latest", "b"), ("b/loop", folder)]:
        (folder / link).symlink_to(target)
    assert rollout_files(tmp_path, "enduro", "train") == [folder / "a/x.npz", folder / "b/y.npz"]
    (tmp_path / "elsewhere").rename(tmp_path / "unmounted")
    with pytest.warns(UserWarning, match=r"v4.a: it is a link that leads nowhere"):
        assert rollout_files(tmp_path, "enduro", "train") == [folder / "b/y.npz"]


@pytest.mark.parametrize(("count", "valid"), [(1, 0), (3, 2), (4, 2), (5, 2), (7, 4)])
def test_valid_and_test_halve_the_test_folder(tmp_path, count, valid):
    files = touch(tmp_path / "test/EnduroNoFrameskip-v4", *(f"{n}.npz" for n in range(count)))
    assert rollout_files(tmp_path, "enduro", "valid") == files[:valid]
    assert rollout_files(tmp_path, "enduro", "test") == files[valid:]
