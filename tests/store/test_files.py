"""`fw.save` and `fw.load`, and the format as docs/replay.md gives it."""

import copy
import itertools
import json
import multiprocessing
import operator
import os
import pickle
import struct
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import framewarp as fw
from framewarp import FrameArray, _saving
from framewarp._native import FilePieces
from tests.store import manual
from tests.store.play import bits, damaged_copies, noise, panning
from tests.support.processes import posix_only

MODES = pytest.mark.parametrize("mode", [None, "r"])
HERE = Path(__file__).parent


def contents():
    """What the stored file and pickle hold: each form of patch, and each kind of slot."""
    y, x = np.mgrid[:24, :40]
    grain = (x * x * 7 + y * y * 13 + x * y) % 251
    gray = [grain * 97 + x * x * y]  # Noise, then changes of each size and spread.
    for step, (every, kinds) in enumerate(itertools.product([200, 2, 1], [1, 3, 14, 40])):
        gray.append(gray[-1] + (grain % every == 0) * (1 + (grain + step) % kinds))
    gray += [np.cumsum(grain % kinds == 0).reshape(x.shape) * (1 + y % kinds) for kinds in (2, 9)]
    gray += [np.where(grain % 5, 1 + grain % 2, 3 + grain % 13).cumsum().reshape(x.shape)]
    gray += [np.where(grain % 4, 1, 2 + grain % 15).cumsum().reshape(x.shape)]
    gray = np.array(gray).astype(np.uint8)
    rgb = np.stack([gray[:4], gray[:4] + 9, gray[:4] + np.uint8(x > 20)], axis=-1)
    floats = np.stack([rgb[0].astype("f4"), rgb[1] / np.float32(255), rgb[2] * np.float32(1 / 255)])
    halves = np.stack([gray[5].astype("f2") * np.float16(1 / 255), (grain / 7).astype("f2")])
    depth = np.zeros((3, 1, 5, 7), np.int16)
    depth[0] = grain[:5, :7] * -99
    return {
        "gray": (gray, "HW"),
        "rgb": (rgb, "HWC"),
        "floats": (floats, "HWC"),
        "halves": (halves, "CHW"),
        "depth": (depth, "CHW"),
    }


def arrays_of(plain):
    arrays = {}
    for name, (frames, layout) in plain.items():
        share = None if name == "depth" else arrays.get("gray")
        arrays[name] = FrameArray(frames.shape, frames.dtype, layout=layout, share=share)
        arrays[name][:] = frames
    return arrays


def assert_holds_the_contents(arrays):
    assert list(arrays) == list(contents())
    for name, (frames, _) in contents().items():
        assert (arrays[name].shape, arrays[name].dtype) == (frames.shape, frames.dtype)
        assert np.array_equal(bits(arrays[name]), bits(frames))


@pytest.fixture
def path(tmp_path):
    fw.save(tmp_path / "frames", **arrays_of(contents()))
    return tmp_path / "frames"


@MODES
def test_arrays_come_back_by_name_and_still_share(path, mode):
    loaded = fw.load(str(path), mmap_mode=mode)
    assert_holds_the_contents(loaded)
    assert (
        loaded["gray"].nbytes_stored == loaded["rgb"].nbytes_stored != loaded["depth"].nbytes_stored
    )
    assert os.listdir(path.parent) == ["frames"]


@MODES
def test_the_first_file_opens(mode):
    assert_holds_the_contents(fw.load(HERE / "version_1.frames", mmap_mode=mode))


def test_the_pickle_of_version_3_opens():
    assert_holds_the_contents(pickle.loads((HERE / "version_3.pickle").read_bytes()))


def test_the_manual_describes_what_is_written(path):
    for file in path, HERE / "version_1.frames":
        arrays, forms = manual.read(file.read_bytes())
        assert_holds_the_contents(arrays)
        assert {form & 7 for form in forms} == {0, 1, 2, 6}
        assert {form & 24 for form in forms} == {0, 8, 16, 24}


def test_a_key_that_lasts_is_unpacked_in_place(tmp_path):
    scene = np.tile(np.arange(40, dtype=np.uint8) // 4, (400, 24, 1))
    scene[np.arange(400), 7, np.arange(400) % 40] = 100 + np.arange(400) // 40
    frames = FrameArray(scene.shape, layout="HW")
    for count, key in (5, 6), (400, 0):
        frames[:count] = scene[:count]
        fw.save(tmp_path / "frames", frames=frames)
        arrays, forms = manual.read((tmp_path / "frames").read_bytes())
        assert np.array_equal(arrays["frames"][:count], scene[:count])
        assert {form & 7 for form in forms} == {key, 1}


def test_one_array_under_two_names_comes_back_as_two(tmp_path):
    frames = FrameArray((2, 3, 3), layout="HW")
    fw.save(tmp_path / "frames", a=frames, b=frames)
    loaded = fw.load(tmp_path / "frames")
    loaded["a"][0] = 1
    assert not loaded["b"][...].any()


def test_a_file_may_hold_nothing(tmp_path):
    fw.save(tmp_path / "frames")
    assert fw.load(tmp_path / "frames") == fw.load(tmp_path / "frames", mmap_mode="r") == {}


def test_bad_arguments_are_refused(path):
    with pytest.raises(TypeError, match="rewards must be a FrameArray, got ndarray"):
        fw.save(path, rewards=np.zeros(3))
    with pytest.raises(ValueError, match=r"mmap_mode is 'r\+'"):
        fw.load(path, mmap_mode="r+")
    with pytest.raises(FileNotFoundError):
        fw.load(path.with_name("other"), mmap_mode="r")
    assert_holds_the_contents(fw.load(path))


@pytest.fixture
def between_pieces(monkeypatch):
    """Has a save call something before each piece that it writes."""

    def arrange(call):
        monkeypatch.setattr(_saving, "_QUIET_SECONDS", -1)
        monkeypatch.setattr(
            _saving, "progress", lambda pieces, _: (call(at) or at for at in pieces)
        )

    return arrange


def test_an_interrupted_save_leaves_the_old_file(path, between_pieces):
    def interrupt(piece):
        if piece == 2:
            raise KeyboardInterrupt

    between_pieces(interrupt)
    with pytest.raises(KeyboardInterrupt):
        fw.save(path, gray=arrays_of(contents())["gray"])
    assert_holds_the_contents(fw.load(path))
    assert os.listdir(path.parent) == ["frames"]


def test_a_save_holds_one_moment(path, between_pieces):
    arrays = arrays_of(contents())
    between_pieces(lambda piece: arrays["gray"].__setitem__(..., noise(24, 40, seed=piece)))
    fw.save(path, **arrays)
    assert_holds_the_contents(fw.load(path))


def test_only_a_long_save_shows_progress(path, monkeypatch, capsys):
    arrays = fw.load(path)
    for seconds, shown in (1e9, False), (-1, True):
        monkeypatch.setattr(_saving, "_QUIET_SECONDS", seconds)
        fw.save(path, **arrays)
        assert (f"Saving {path} [###" in capsys.readouterr().err) == shown


def test_a_mapped_array_is_read_only_and_can_be_copied_out(path):
    mapped = fw.load(path, mmap_mode="r")
    gray = mapped["gray"]
    with pytest.raises(ValueError, match="read-only"):
        gray[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        FrameArray(gray.shape, layout="HW", share=gray)
    own = FrameArray(gray.shape, layout="HW")
    own[:] = gray
    fw.save(path.with_name("again"), **{**mapped, "gray": own})
    assert_holds_the_contents(fw.load(path.with_name("again")))


def test_a_mapped_array_pickles_as_its_path(tmp_path, monkeypatch):
    frames = FrameArray((20, 84, 84, 3))
    frames[:] = panning(20)
    monkeypatch.chdir(tmp_path)
    fw.save("frames", frames=frames)
    data = pickle.dumps(fw.load("frames", mmap_mode="r")["frames"])
    monkeypatch.chdir(tmp_path.parent)
    assert len(data) < 500 + len(str(tmp_path))
    assert np.array_equal(copy.copy(pickle.loads(data)), frames)


@posix_only
def test_a_mapped_array_outlives_its_file_but_its_pickle_takes_no_other(path):
    mapped = fw.load(path, mmap_mode="r")
    data, changed = pickle.dumps(mapped), fw.load(path)
    changed["gray"][0, 0, 0] += 1
    fw.save(path, **changed)
    assert_holds_the_contents(mapped)
    with pytest.raises(ValueError, match="has been replaced"):
        pickle.loads(data)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_read_a_mapped_array(path, method):
    gray = fw.load(path, mmap_mode="r")["gray"]
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert np.array_equal(pool.submit(operator.getitem, gray, [3, 1]).result(), gray[[3, 1]])


@pytest.mark.torch
@pytest.mark.parametrize("method", sorted({"spawn", multiprocessing.get_all_start_methods()[0]}))
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*is not writable")
def test_a_data_loader_reads_a_mapped_array(path, method):
    from torch.utils.data import DataLoader

    gray = fw.load(path, mmap_mode="r")["gray"]
    loader = DataLoader(gray, batch_size=5, num_workers=1, multiprocessing_context=method)
    assert np.array_equal(np.concatenate([batch.numpy() for batch in loader]), gray)


@MODES
def test_damage_anywhere_is_a_value_error(tmp_path, mode):
    frames = FrameArray((3, 8, 8), layout="HW")
    frames[:] = panning(3, 8)[..., 0]
    fw.save(tmp_path / "frames", frames=frames)
    data = (tmp_path / "frames").read_bytes()
    for number, damaged in enumerate([*damaged_copies(data), data + b"\0"]):
        (tmp_path / str(number)).write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            fw.load(tmp_path / str(number), mmap_mode=mode)["frames"].get(...)


def test_a_mapped_file_is_checked_only_where_it_is_read(tmp_path):
    frames = FrameArray((100, 84, 84), layout="HW")
    frames[:] = noise(100, 84, 84)
    fw.save(tmp_path / "frames", frames=frames)
    data = bytearray((tmp_path / "frames").read_bytes())
    data[data.index(frames[90].tobytes())] ^= 1
    (tmp_path / "frames").write_bytes(data)
    mapped = fw.load(tmp_path / "frames", mmap_mode="r")["frames"]
    assert np.array_equal(mapped[:10], frames[:10])
    for attempt in (
        lambda: mapped[90],
        lambda: mapped[90],
        lambda: fw.save(tmp_path / "b", a=mapped),
    ):
        with pytest.raises(ValueError, match="a checksum is wrong"):
            attempt()


@MODES
@pytest.mark.parametrize(
    "change",
    [
        *({"shape": shape} for shape in ([4, 4, 4], [2**60, 4, 4], [3, 2, 4, 2], "big", None)),
        *({name: 7} for name in ("key", "store", "layout", "dtype")),
        {"dtype": "float32"},
        {"key": []},
        b"[1]",
        b"\xff",
        b"[" * 100_000,
    ],
    ids=lambda change: str(change)[:30],
)
def test_a_wrong_description_under_a_right_checksum_is_refused(tmp_path, change, mode):
    frames = FrameArray((3, 4, 4), layout="HW")
    if isinstance(change, dict):
        change = json.dumps({"a": {**frames._description(), "store": 0, **change}}).encode()
    (tmp_path / "frames").write_bytes(b"".join(FilePieces(change, [frames._planes.pool])))
    with pytest.raises(ValueError, match="is damaged"):
        fw.load(tmp_path / "frames", mmap_mode=mode)


def test_a_later_version_is_named(path):
    data = path.read_bytes()
    path.write_bytes(data[:8] + struct.pack("<I", 2) + data[12:])
    with pytest.raises(ValueError, match=r"version 2.*needs another version"):
        fw.load(path)
