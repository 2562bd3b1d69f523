"""`out=`: any writable view gets the result, and nothing around it changes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import arrangements, noise
from tests.functions.chains import FUNCTIONS, Call, calls, single_calls
from tests.support import oracles
from tests.support.oracles import assert_same

WRITERS = [name for name in FUNCTIONS if name not in ("crop", "center_crop", "downsample")]


def check_strided(call, run, data):
    wanted = call.expected()
    arrangement = data.draw(arrangements(wanted.ndim))
    whole, out = arrangement.allocate(wanted.shape, wanted.dtype)
    wanted_whole, place = arrangement.allocate(wanted.shape, wanted.dtype)
    place[...] = wanted
    assert run(call, out=out) is out
    assert_same(whole, wanted_whole)


@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 3)
def test_a_function_fills_any_view(name, data):
    check_strided(data.draw(single_calls(name)), Call.one_by_one, data)


@given(calls(), st.data())
def test_a_pipeline_fills_any_view(call, data):
    check_strided(call, Call.fused, data)


class Tensor:
    """An array that shows itself through DLPack alone."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


# Through the last two, NumPy no longer knows that both arrays have one owner.
ALIASES = {
    "view": lambda memory: memory,
    "memoryview": lambda memory: np.frombuffer(memoryview(memory), np.uint8),
    "dlpack": np.from_dlpack,
}


def check_overlapping(call, run, data):
    wanted = call.expected()
    which = data.draw(st.integers(0, len(call.inputs) - 1))
    source = call.inputs[which]
    memory = np.zeros(source.size + 2 * wanted.nbytes + 8, np.uint8)
    start = wanted.nbytes + 4 - wanted.nbytes % 4
    alias = ALIASES[data.draw(st.sampled_from(list(ALIASES)))](memory)

    shift = data.draw(st.just(0) | st.integers(1 - wanted.nbytes, source.size - 1))
    place = start + shift // wanted.itemsize * wanted.itemsize
    out = memory[place : place + wanted.nbytes].view(wanted.dtype).reshape(wanted.shape)
    if data.draw(st.booleans()):
        out = np.flip(out, data.draw(st.integers(0, out.ndim - 1)))
    memory[start : start + source.size] = source.ravel()
    call.inputs[which] = alias[start : start + source.size].reshape(source.shape)
    assert_same(run(call, out=out), wanted)


@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 3)
def test_a_function_may_write_over_its_input(name, data):
    check_overlapping(data.draw(single_calls(name)), Call.one_by_one, data)


@given(calls(max_steps=3), st.data())
def test_a_pipeline_may_write_over_its_input(call, data):
    check_overlapping(call, Call.fused, data)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_large_batch_may_write_over_its_input(shift, threads):
    buffer = noise((66, 84, 84, 3))
    a, b, out = buffer[:-2], buffer[1:-1], buffer[1 + shift : 65 + shift]
    wanted = np.maximum(a, b)
    assert_same(fw.Pipeline().max_pool()(a, b, out=out, threads=threads), wanted)


def test_in_place():
    frame, table = noise((70, 70)), noise(256)
    wanted = oracles.noise_lines(table[frame][..., None], np.random.default_rng(3), "both")[..., 0]
    fw.lookup(frame, table, out=frame)
    fw.noise_lines(frame, "both", rng=3, out=frame)
    fw.max_pool(frame, frame, out=frame)
    assert_same(frame, wanted)
    assert_same(fw.max_pool(frame, frame.T, out=frame), np.maximum(wanted, wanted.T))


def test_out_may_be_the_table():
    table, indices = noise(256, 1), noise(256, 2)
    wanted = table[indices]
    assert_same(fw.lookup(indices, table, out=table), wanted)


def test_a_slot_of_a_replay_buffer():
    frame, replay = noise((210, 160, 3)), np.zeros((5, 84, 84, 4), np.uint8)
    wanted = replay.copy()
    wanted[2, :, :, 3:] = fw.presets.SB3_84(frame, frame)
    fw.presets.SB3_84(frame, frame, out=replay[2, :, :, 3:])
    assert_same(replay, wanted)


def test_input_through_dlpack_may_be_the_out():
    frame = noise((30, 40))
    wanted = frame[::-1].copy()
    fw.resize(Tensor(frame), (30, 40), out=frame[::-1])
    assert_same(frame, wanted)


def test_a_refused_call_leaves_out_and_the_generator_alone():
    out, rng = np.full((4, 9, 9), 7, np.uint8), np.random.default_rng(0)
    with pytest.raises(ValueError, match="out"):
        fw.noise_lines(noise((3, 9, 9)), "both", layout="HW", rng=rng, out=out)
    assert (out == 7).all()
    assert rng.bytes(8) == np.random.default_rng(0).bytes(8)


@pytest.mark.parametrize("shift", range(-7, 8))
@pytest.mark.parametrize("step", [1, -1])
def test_out_may_interleave_with_the_input_or_just_touch_it(shift, step):
    buffer, table = noise((9, 8)), noise(256)
    frames = buffer.ravel()[8:64].reshape(7, 8)[:, :4]
    out = buffer.ravel()[8 + shift : 64 + shift].reshape(7, 8)[::step, :4]
    wanted = table[frames]
    assert_same(fw.lookup(frames, table, out=out).copy(), wanted)
