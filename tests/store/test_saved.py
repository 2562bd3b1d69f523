"""Pickles, and the stored form as docs/replay.md gives it."""

import copy
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from framewarp import FrameArray
from framewarp._native import load_planes
from tests.store.play import noise, played, stacks_of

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


def stored_form(frames):
    return frames.__getstate__()[2].__reduce__()[1][0]


def read_by_the_manual(data):
    """Each array's planes, by key."""
    assert data[:8] == b"FWFRAMES"
    assert data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))
    version, size, plane_count, array_count = struct.unpack_from("<4I", data, 8)
    assert version == 1
    at, planes, arrays = 24, [bytes(size)], {}
    for _ in range(plane_count):
        base, runs, length = struct.unpack_from("<3I", data, at)
        body, at = data[at + 12 : at + 12 + length], at + 12 + length
        plane, place = bytearray(body if base == WHOLE else planes[base]), 0
        for header in struct.unpack_from(f"<{runs}H", body, length - 2 * runs):
            place, count = place + header // 16, header % 16 + 1
            plane[place : place + count], body = body[:count], body[count:]
            place += count
        planes.append(bytes(plane))
    for _ in range(array_count):
        key, length, written = struct.unpack_from("<3Q", data, at)
        numbers = struct.unpack_from(f"<{written}I", data, at + 24) + (0,) * (length - written)
        arrays[key], at = b"".join(planes[number] for number in numbers), at + 24 + 4 * written
    assert at == len(data) - 4
    return arrays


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


def test_the_manual_describes_what_is_written():
    stacks = stacks_of(played()[:100])
    frames = FrameArray((120, 4, 84, 84), layout="CHW")
    last = FrameArray((2, 84, 84, 4), share=frames)
    frames[:97], last[:] = stacks, np.moveaxis(stacks[:2], 1, -1)
    expected = {0: np.asarray(frames).tobytes(), 1: stacks[:2].tobytes()}
    assert read_by_the_manual(stored_form(frames)) == expected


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

    held = new_before.nbytes_stored
    new_after[500:600] = stacks[:100]
    assert new_before.nbytes_stored == held
    new_after[0] = noise(4, 84, 84)
    assert new_before.nbytes_stored > held
    assert np.array_equal(after[0], stacks[1])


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


def test_any_changed_or_missing_byte_is_noticed():
    frames = FrameArray((3, 8, 8), layout="HW")
    frames[:] = played()[50:53, 20:28, 20:28]
    data = stored_form(frames)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(ValueError, match=r"the saved FrameArray .*is damaged"):
                load_planes(damaged)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sealed(4, [], [], version=2), "version 2.*needs a newer framewarp"),
        (sealed(0, [], []), "a plane has 0 bytes"),
        (sealed(4, [(WHOLE, 0, b"abc")], []), "wrong size"),
        (sealed(4, [(1, 0, b"")], []), "before its base"),
        (sealed(4, [(0, 1, b"a\x40\0")], []), "does not fit"),
        (sealed(4, [(0, 2, b"a\0\0")], []), "does not fit"),
        (sealed(4, [(base, 0, b"") for base in range(33)], []), "too long"),
        (sealed(4, [(WHOLE, 0, b"abcd")], []), "never used"),
        (sealed(4, [], [(0, 1, [1])]), "missing plane"),
        (sealed(4, [], [(0, 1, [0, 0])]), "overflows"),
        (sealed(4, [], [(1, 1, []), (1, 1, [])]), "out of order"),
        (sealed(4, [], [], b"x"), "after its end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_under_a_right_checksum_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        load_planes(data)


def test_a_pickle_whose_shape_is_damaged_is_refused():
    data = pickle.dumps(FrameArray((77, 4, 4), layout="HW"))
    assert data.count(b"KM") == 1  # The integer 77.
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(data.replace(b"KM", b"KN"))
