"""Two arrays that share a pool, against two ndarrays, under any run of operations."""

import copy
import pickle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from framewarp import FrameArray

EITHER = st.sampled_from([0, 1])


def index_parts(side):
    places = st.integers(-side - 1, side)
    shapes = st.sampled_from([(), (0,), (1,), (2,), (2, 1)])
    return st.one_of(
        places,
        st.slices(side),
        st.sampled_from([None, True, False]),
        st.lists(places, max_size=2),
        hnp.arrays(st.sampled_from([np.int8, np.int64]), shapes, elements=places),
        hnp.arrays(np.uint16, shapes, elements=st.integers(0, side)),
        hnp.arrays(bool, side),
    )


@st.composite
def indices(draw, batch):
    """Any index on the batch's axes, now and then out of bounds."""
    if batch and draw(st.integers(0, 9)) == 0:
        return draw(hnp.arrays(bool, batch))
    parts = [draw(index_parts(side)) for side in batch[: draw(st.integers(0, len(batch)))]]
    parts += draw(st.sampled_from([[], [...], [slice(None)]]))
    return parts[0] if len(parts) == 1 and draw(st.booleans()) else tuple(parts)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (IndexError, ValueError) as error:
        return type(error)


def assert_same(ours, theirs):
    if isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_array_equal(ours, theirs)
        assert ours.flags.c_contiguous
    else:
        assert ours is theirs


@settings(max_examples=3 * settings().max_examples)
@given(st.data(), st.lists(st.integers(0, 3), max_size=4).map(tuple))
def test_an_index_picks_what_numpy_picks(data, batch):
    plain = np.arange(np.prod(batch, dtype=int) * 2, dtype=np.uint8).reshape(*batch, 1, 2)
    frames = FrameArray(plain.shape, layout="HW")
    frames[...] = plain
    index = data.draw(indices(batch))
    assert_same(outcome(frames.__getitem__, index), outcome(plain.__getitem__, index))


class SharedArrays(RuleBasedStateMachine):
    @initialize(
        batch=st.lists(st.integers(1, 5), min_size=1, max_size=2).map(tuple),
        size=st.sampled_from([(1, 1), (3, 5), (9, 15), (65, 66)]),
        kinds=st.lists(
            st.tuples(st.sampled_from(["HW", "HWC", "CHW"]), st.integers(1, 6)),
            min_size=2,
            max_size=2,
        ),
    )
    def create(self, batch, size, kinds):
        self.batch, self.size, self.ours, self.theirs = batch, size, [], []
        for layout, channels in kinds:
            frame = {"HW": size, "HWC": (*size, channels), "CHW": (channels, *size)}[layout]
            share = self.ours[0] if self.ours else None
            self.ours.append(FrameArray(batch + frame, layout=layout, share=share))
            self.theirs.append(np.zeros(batch + frame, np.uint8))
        self.layouts = [layout for layout, _ in kinds]
        self.planes = [np.zeros(size, np.uint8)]

    def plane(self, random):
        """A repeat, a small change or noise: each is held in its own way."""
        plane = self.planes[-random.integers(1, min(len(self.planes), 6) + 1)].copy()
        count = random.choice([0, 0, 1, 1, 3, 20, 4 * plane.size])
        plane.flat[random.integers(plane.size, size=count)] = random.integers(256, size=count)
        self.planes.append(plane)
        return plane

    def frames(self, which, count, seed):
        shape, random = self.theirs[which].shape[len(self.batch) :], np.random.default_rng(seed)
        channels = np.prod(shape) // np.prod(self.size)
        planes = np.array([self.plane(random) for _ in range(count * channels)], np.uint8)
        planes = planes.reshape(count, channels, *self.size)
        if self.layouts[which] == "HWC":
            return np.moveaxis(planes, 1, -1).copy(order="KC"[seed % 2])
        return planes.reshape(count, *shape)

    @rule(data=st.data(), which=EITHER, seed=st.integers(0, 99), broadcast=st.booleans())
    def write(self, data, which, seed, broadcast):
        index = data.draw(indices(self.batch))
        picked = outcome(np.zeros((*self.batch, 1)).__getitem__, index)
        batch = () if broadcast or picked is IndexError else picked.shape[:-1]
        frames = self.frames(which, int(np.prod(batch)), seed)
        value = frames.reshape(batch + frames.shape[1:])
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

    @rule(data=st.data(), which=EITHER)
    def read(self, data, which):
        index = data.draw(indices(self.batch))
        assert_same(*(outcome(both[which].__getitem__, index) for both in (self.ours, self.theirs)))

    @rule(clone=st.sampled_from([copy.deepcopy, lambda ours: pickle.loads(pickle.dumps(ours))]))
    def go_on_with_a_copy(self, clone):
        self.ours = clone(self.ours)

    @rule(which=EITHER)
    def replace_an_array(self, which):
        shape, layout = self.theirs[which].shape, self.layouts[which]
        self.ours[which] = FrameArray(shape, layout=layout, share=self.ours[which])
        self.theirs[which][...] = 0

    @invariant()
    def holds_what_was_written(self):
        for ours, theirs in zip(self.ours, self.theirs, strict=True):
            assert_same(np.asarray(ours), theirs)


TestSharedArrays = SharedArrays.TestCase
TestSharedArrays.settings = settings(
    max_examples=settings().max_examples // 2, stateful_step_count=20
)
