"""Pickles, of today and of earlier releases."""

import copy
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from framewarp import FrameArray
from framewarp._native import load_planes
from tests.store.play import damaged_copies, noise, played, stacks_of

WHOLE = 2**32 - 1


class Labelled(FrameArray):
    pass


def fixture_contents():
    """What version_1.pickle holds. It has whole planes, chains, a long skip and unwritten rows."""
    planes = np.tile(np.arange(72 * 72).reshape(72, 72) * 7 % 251, (24, 1, 1)).astype(np.uint8)
    for step, plane in enumerate(planes):
        plane[70, step : 2 * step] = step
    planes[20:] = 0
    planes[21, 3, 4] = 9
    stacks = np.zeros((30, 4, 72, 72), np.uint8)
    stacks[:21] = stacks_of(planes)
    return stacks, np.moveaxis(stacks[1:9], 1, -1)


def sealed(size, planes, arrays, tail=b"", version=1):
    data = b"FWFRAMES" + struct.pack("<4I", version, size, len(planes), len(arrays))
    for base, runs, body in planes:
        data += struct.pack("<3I", base, runs, len(body)) + body
    for key, length, numbers in arrays:
        data += struct.pack(f"<3Q{len(numbers)}I", key, length, len(numbers), *numbers)
    return data + tail + struct.pack("<I", zlib.crc32(data + tail))


def test_version_1_opens_and_goes_on():
    first, last = pickle.loads(Path(__file__).with_name("version_1.pickle").read_bytes())
    assert all(map(np.array_equal, (first, last), fixture_contents()))
    first[29] = noise(4, 72, 72)
    assert np.array_equal(first[29], noise(4, 72, 72))
    assert first.nbytes_stored == last.nbytes_stored


def test_what_050bd92_pickled_opens_and_goes_on():
    stored = pickle.loads(Path(__file__).with_name("050bd92.pickle").read_bytes())
    rgb = np.frombuffer(stored["frames"], np.uint8).reshape(12, 20, 24, 3)
    colour, green, alone = (stored[name] for name in ("colour", "green", "alone"))
    assert np.array_equal(colour[:6], rgb.reshape(6, 2, 20, 24, 3))
    assert not colour[6:].any()
    assert np.array_equal(green, rgb[..., 1])
    assert np.array_equal(alone, np.moveaxis(rgb[:3], -1, 1))
    assert (alone.label, alone.layout, alone.dtype) == ("alone", "CHW", np.uint8)
    colour[7] = rgb[:2]
    assert np.array_equal(pickle.loads(pickle.dumps(colour))[7], rgb[:2])
    assert colour.nbytes_stored == green.nbytes_stored != alone.nbytes_stored


@pytest.mark.parametrize("protocol", [None, 2, pickle.HIGHEST_PROTOCOL])
def test_copies_stay_packed_and_shared(protocol):
    stacks = stacks_of(played())
    before = FrameArray((10_000, 4, 84, 84), layout="CHW")
    after = FrameArray(before.shape, layout="CHW", share=before)
    before[:500], after[:500] = stacks[:500], stacks[1:501]
    if protocol is None:
        new_before, new_after = copy.deepcopy([before, after])
    else:
        data = pickle.dumps([before, after], protocol)
        assert len(data) < 500 * 84 * 84 / 8
        new_before, new_after = pickle.loads(data)
    assert np.array_equal(new_after[:500], stacks[1:501])
    assert new_before.nbytes_stored <= 1.01 * before.nbytes_stored

    new_after[599] = stacks[0]
    held = new_before.nbytes_stored
    new_after[500:600] = stacks[:100]
    assert new_before.nbytes_stored == held
    new_after[0] = noise(4, 84, 84)
    assert new_before.nbytes_stored > held
    assert np.array_equal(after[0], stacks[1])
    after[1] = 0
    assert np.array_equal(new_after[1], stacks[2])


def test_an_array_copied_alone_does_not_keep_its_partners_planes():
    small = FrameArray((1, 84, 84), layout="HW")
    empty = small.nbytes_stored
    large = FrameArray((100, 84, 84), layout="HW", share=small)
    large[:] = noise(100, 84, 84)
    assert pickle.loads(pickle.dumps(small)).nbytes_stored < empty + 2 * 84 * 84


def test_a_subclass_keeps_its_attributes():
    frames = Labelled((4, 4))
    frames.label = "pong"
    loaded = pickle.loads(pickle.dumps(frames))
    assert (type(loaded), loaded.label) == (Labelled, "pong")


def test_any_changed_or_missing_byte_of_a_pool_is_noticed():
    frames = FrameArray((3, 8, 8), layout="HW")
    frames[:] = played()[50:53, 20:28, 20:28]
    load, (index, blocks) = frames._planes.pool.__reduce__()
    parts = [index, *blocks]
    for i, part in enumerate(parts):
        for damaged in damaged_copies(part):
            index, *blocks = *parts[:i], damaged, *parts[i + 1 :]
            with pytest.raises(ValueError, match=r"the saved FrameArray .*is damaged"):
                load(index, blocks)
    for blocks in parts[1:-1], [*parts[1:], b""]:
        with pytest.raises(ValueError, match="is damaged"):
            load(parts[0], blocks)


def test_any_changed_or_missing_byte_of_version_1_is_noticed():
    data = sealed(4, [(WHOLE, 0, b"abcd"), (1, 1, b"x\x10\0")], [(0, 2, [1, 2])])
    assert load_planes(data)[0].planes == 2
    for damaged in damaged_copies(data):
        with pytest.raises(ValueError, match=r"the saved FrameArray .*is damaged"):
            load_planes(damaged)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sealed(4, [], [], version=2), "version 2.*needs another version"),
        (sealed(0, [], []), "a plane has 0 bytes"),
        (sealed(4, [(WHOLE, 0, b"abc")], []), "wrong size"),
        (sealed(4, [(1, 0, b"")], []), "before its base"),
        (sealed(4, [(0, 1, b"a\x40\0")], []), "does not fit"),
        (sealed(4, [(0, 2, b"a\0\0")], []), "does not fit"),
        (sealed(4, [(base, 0, b"") for base in range(34)], []), "too long"),
        (sealed(4, [], [(0, 1, [1])]), "plane is missing"),
        (sealed(4, [], [(0, 1, [0, 0])]), "overflows"),
        (sealed(4, [], [(1, 1, []), (1, 1, [])]), "out of order"),
        (sealed(4, [], [], b"x"), "after its end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_of_version_1_under_a_right_checksum_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        load_planes(data)


@pytest.mark.parametrize(
    ("right", "wrong"), [(b"[77", b"[78"), (b'"key": 0', b'"key": 1'), (b"float16", b"uint16 ")]
)
def test_a_pickle_whose_description_is_damaged_is_refused(right, wrong):
    first = FrameArray((77, 4, 4), np.float16, layout="HW")
    data = pickle.dumps([first, FrameArray(first.shape, first.dtype, layout="HW", share=first)])
    assert right in data
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(data.replace(right, wrong, 1))
