"""Two arrays that share a pool, against two ndarrays, under any run of operations."""

import copy
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import framewarp as fw
from framewarp import FrameArray, _frame_array
from tests.store.play import bits

EITHER = st.sampled_from([0, 1])


def index_parts(side):
    places = st.integers(-side - 1, side)
    shapes = st.sampled_from([(), (0,), (1,), (2,), (2, 1)])
    return st.one_of(
        places,
        places.map(np.int64),
        st.slices(side),
        st.sampled_from([None, True, False]),
        st.lists(places, max_size=2),
        hnp.arrays(st.sampled_from([np.int8, np.int64]), shapes, elements=places),
        hnp.arrays(np.uint16, shapes, elements=st.integers(0, side)),
        hnp.arrays(bool, side),
    )


@st.composite
def indices(draw, shape):
    """Any index on the first axes of `shape` or on its last, now and then out of bounds."""
    taken = draw(st.integers(0, len(shape)))
    if taken and draw(st.integers(0, 9)) == 0:
        return np.random.default_rng(draw(st.integers(0, 9))).random(shape[:taken]) < 0.4
    parts = [draw(index_parts(side)) for side in shape[:taken]]
    endings = [[], [...], [slice(None)]]
    if taken < len(shape):
        endings.append([..., draw(index_parts(shape[-1]))])
    parts += draw(st.sampled_from(endings))
    return parts[0] if len(parts) == 1 and draw(st.booleans()) else tuple(parts)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (IndexError, ValueError) as error:
        return type(error)


def assert_same(ours, theirs):
    if isinstance(theirs, type):
        assert ours is theirs
    else:
        assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype)
        np.testing.assert_array_equal(bits(ours), bits(theirs))
        assert ours.flags.c_contiguous


def through_a_file(arrays):
    with tempfile.TemporaryDirectory() as folder:
        fw.save(Path(folder, "frames"), first=arrays[0], second=arrays[1])
        mapped = fw.load(Path(folder, "frames"), mmap_mode="r")
        for ours, theirs in zip(mapped.values(), arrays, strict=True):
            assert_same(ours[...], theirs[...])
        del mapped, ours
        return list(fw.load(Path(folder, "frames")).values())


@settings(max_examples=4 * settings().max_examples)
@given(st.data(), st.lists(st.integers(0, 3), max_size=3).map(tuple), st.sampled_from([1, 2, 99]))
def test_an_index_reads_and_writes_what_numpys_does(data, batch, frames_a_piece):
    plain = np.arange(np.prod(batch, dtype=int) * 6, dtype=np.uint8).reshape(*batch, 2, 3)
    with mock.patch.object(_frame_array, "_PIECE_BYTES", 6 * frames_a_piece):
        frames = FrameArray(plain.shape, layout="HW")
    frames[...] = plain
    index = data.draw(indices(plain.shape))
    picked = outcome(plain.__getitem__, index)
    assert_same(outcome(frames.__getitem__, index), picked)
    if not isinstance(picked, type):
        value = 255 - picked
        if value.size and value.ndim and data.draw(st.booleans()):
            value = value.take([0], data.draw(st.integers(0, value.ndim - 1)))
        frames[index] = plain[index] = value
        assert_same(frames[...], plain)


class SharedArrays(RuleBasedStateMachine):
    @initialize(
        batch=st.lists(st.integers(1, 5), min_size=1, max_size=2).map(tuple),
        size=st.sampled_from([(1, 1), (3, 5), (9, 15), (65, 66)]),
        kinds=st.lists(
            st.tuples(
                st.sampled_from(["HW", "HWC", "CHW"]),
                st.integers(1, 6),
                st.sampled_from([np.uint8, *_frame_array.DTYPES]),
            ),
            min_size=2,
            max_size=2,
        ),
    )
    def create(self, batch, size, kinds):
        self.batch, self.size, self.ours, self.theirs = batch, size, [], []
        for layout, channels, dtype in kinds:
            frame = {"HW": size, "HWC": (*size, channels), "CHW": (channels, *size)}[layout]
            share = self.ours[0] if self.ours else None
            self.ours.append(FrameArray(batch + frame, dtype, layout=layout, share=share))
            self.theirs.append(np.zeros(batch + frame, dtype))
        self.layouts = [layout for layout, *_ in kinds]
        self.planes = [np.zeros(size, np.uint8)]

    def plane(self, random):
        """A repeat, a small change, a drift or noise: each is held in its own way."""
        plane = self.planes[-random.integers(1, min(len(self.planes), 6) + 1)].copy()
        count = random.choice([0, 0, 1, 1, 3, 20, 4 * plane.size])
        plane.flat[random.integers(plane.size, size=count)] = random.integers(256, size=count)
        if random.random() < 0.3:
            steps = random.geometric(0.6, plane.size) - 1
            plane += random.choice([steps, steps.cumsum()]).astype(np.uint8).reshape(plane.shape)
        self.planes.append(plane)
        return plane

    def widened(self, planes, which, random):
        """Bytes as they are or over 255, and among them any bits at all."""
        wide = planes.astype(self.theirs[which].dtype)
        if wide.dtype.kind == "f" and random.random() < 0.5:
            wide /= 255
        if wide.size and wide.itemsize > 1:
            count = random.choice([0, 1, wide.size])
            others = np.frombuffer(random.bytes(count * wide.itemsize), f"u{wide.itemsize}")
            bits(wide).flat[random.integers(wide.size, size=count)] = others
        return wide

    def frames(self, which, count, seed):
        shape, random = self.theirs[which].shape[len(self.batch) :], np.random.default_rng(seed)
        channels = np.prod(shape) // np.prod(self.size)
        planes = np.array([self.plane(random) for _ in range(count * channels)], np.uint8)
        planes = self.widened(planes.reshape(count, channels, *self.size), which, random)
        if self.layouts[which] == "HWC":
            return np.moveaxis(planes, 1, -1).copy(order="KC"[seed % 2])
        return planes.reshape(count, *shape)

    @rule(data=st.data(), which=EITHER, seed=st.integers(0, 99), broadcast=st.booleans())
    def write(self, data, which, seed, broadcast):
        index = data.draw(indices(self.batch))
        picked = outcome(self.theirs[which].__getitem__, index)
        frames = self.frames(which, 1 if broadcast else 4, seed)
        value = frames[0]
        if picked is IndexError:
            value = 0  # With a bad shape too, NumPy's versions differ in which error comes first.
        elif not broadcast or picked.shape[-value.ndim :] != value.shape:
            value = np.resize(frames, picked.shape)
        ours, theirs = (
            outcome(arrays[which].__setitem__, index, value) for arrays in (self.ours, self.theirs)
        )
        assert ours is theirs

    @rule(which=EITHER, seed=st.integers(0, 99))
    def go_round_the_ring(self, which, seed):
        for step, frame in enumerate(self.frames(which, 12, seed)):
            row = step % self.batch[0]
            self.ours[which][row] = self.theirs[which][row] = frame

    @rule(which=EITHER, value=st.integers(0, 255), rows=st.slices(5))
    def fill(self, which, value, rows):
        self.ours[which][rows] = self.theirs[which][rows] = value

    @rule(data=st.data(), which=EITHER, value=st.integers(0, 255))
    def paint(self, data, which, value):
        index = data.draw(indices(self.theirs[which].shape))
        both = self.ours, self.theirs
        ours, theirs = (outcome(each[which].__setitem__, index, value) for each in both)
        assert ours is theirs

    @rule(which=EITHER)
    def turn_round(self, which):
        self.ours[which][::-1] = self.ours[which]
        self.theirs[which][::-1] = self.theirs[which].copy()

    @rule(data=st.data(), which=EITHER)
    def read(self, data, which):
        index = data.draw(indices(self.theirs[which].shape))
        assert_same(*(outcome(both[which].__getitem__, index) for both in (self.ours, self.theirs)))

    @rule(
        clone=st.sampled_from(
            [copy.deepcopy, through_a_file, lambda ours: pickle.loads(pickle.dumps(ours))]
        )
    )
    def go_on_with_a_copy(self, clone):
        self.ours = clone(self.ours)

    @rule(which=EITHER)
    def replace_an_array(self, which):
        shape, layout = self.theirs[which].shape, self.layouts[which]
        self.ours[which] = FrameArray(
            shape, self.theirs[which].dtype, layout=layout, share=self.ours[which]
        )
        self.theirs[which][...] = 0

    @invariant()
    def holds_what_was_written(self):
        for ours, theirs in zip(self.ours, self.theirs, strict=True):
            assert_same(np.asarray(ours), theirs)


TestSharedArrays = SharedArrays.TestCase
TestSharedArrays.settings = settings(
    max_examples=settings().max_examples // 2, stateful_step_count=20
)
