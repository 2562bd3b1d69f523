"""What a FrameArray costs."""

import numpy as np
import pytest

from framewarp import FrameArray
from tests.store.play import noise, played, stacks_of
from tests.support.processes import linux_only, run_python

PLANE = 84 * 84
RESIDENT = """
    import numpy as np, psutil
    from framewarp import FrameArray
    def resident():
        return psutil.Process().memory_info().rss
"""


def arranged(kind, stacks):
    """A layout, and the frames in it, for stacks of shape (envs, 4, colours, 84, 84)."""
    if kind == "RGB":
        return "HWC", np.moveaxis(stacks, 2, -1).copy()
    planes = stacks.reshape(len(stacks), -1, 84, 84)
    if kind.endswith("first"):
        return "CHW", planes.copy()
    return "HWC", np.moveaxis(planes, 1, -1).copy()


def growth(kind, frames):
    """Bytes for each new plane, as a buffer stores frames of shape (steps, envs, colours, H, W)."""
    stacks = [arranged(kind, stack.swapaxes(0, 1)) for stack in stacks_of(frames)]
    layout, shape = stacks[0][0], (len(stacks) - 1, *stacks[0][1].shape)
    before = FrameArray(shape, layout=layout)
    after = FrameArray(shape, layout=layout, share=before)
    empty = before.nbytes_stored
    for row in range(len(before)):
        before[row], after[row] = stacks[row][1], stacks[row + 1][1]
    assert np.array_equal(after[-1], stacks[-1][1])
    return (before.nbytes_stored - empty) / (frames.size / PLANE)


KINDS = [("first", 1), ("last", 1), ("RGB", 3), ("RGB first", 3), ("RGB last", 3)]


@pytest.mark.parametrize(("kind", "colours"), KINDS)
@pytest.mark.parametrize(("steps", "envs"), [(100, 1), (20, 8), (5, 256)])
def test_noise_costs_one_raw_copy_of_each_new_plane(kind, colours, steps, envs):
    assert PLANE < growth(kind, noise(steps, envs, colours, 84, 84)) < 1.05 * PLANE


@pytest.mark.parametrize(("kind", "colours"), KINDS)
@pytest.mark.parametrize(("steps", "envs"), [(300, 1), (100, 4)])
def test_play_is_small_in_any_arrangement(kind, colours, steps, envs):
    # The tints keep apart the planes of each env and colour.
    tints = np.arange(envs * colours, dtype=np.uint8).reshape(envs, colours, 1, 1)
    assert growth(kind, played()[:steps, None, None] + tints) < PLANE / 10


def test_256_envs_save_as_one_does():
    frames = played()[100:116, None, None] + np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1)
    assert growth("first", frames) < 1.1 * growth("first", frames[:, :1])


def test_frames_without_a_stack_are_held_against_the_row_before():
    tinted = played()[:200, None] + np.arange(3, dtype=np.uint8).reshape(-1, 1, 1)
    frames = FrameArray(tinted.shape, layout="HW")
    for row, batch in enumerate(tinted):
        frames[row] = batch
    assert frames.nbytes_stored < frames.nbytes / 10


def test_reading_and_dropping_leave_nothing_behind():
    frames = FrameArray((50, 84, 84), layout="HW")
    frames[:] = played()[:50]
    held = frames.nbytes_stored
    for _ in range(100):
        frames[np.arange(32)]
    assert frames.nbytes_stored == held

    other = FrameArray((100, 84, 84), layout="HW", share=frames)
    other[:] = noise(100, 84, 84)
    assert other.nbytes_stored == frames.nbytes_stored > held + 100 * PLANE
    del other
    assert frames.nbytes_stored < held + PLANE


def test_a_million_empty_stacks_are_small():
    assert FrameArray((1_000_000, 4, 84, 84), layout="CHW").nbytes_stored < 60e6


@linux_only
def test_the_process_stays_flat_over_ten_laps(tmp_path):
    np.save(tmp_path / "play.npy", played())
    script = f"""{RESIDENT}
    play = np.load({str(tmp_path / "play.npy")!r})
    start = resident()
    ring, step = FrameArray((3000, 4, 84, 84), layout="CHW"), 0
    stack = play[:4].copy()
    for lap in range(10):
        for row in range(len(ring)):
            step += 1
            stack[:3], stack[3] = stack[1:], play[step % 500]
            stack[3, 0, :4] = list(step.to_bytes(4, "little"))  # No frame comes twice.
            ring[row] = stack
        print(ring.nbytes_stored, resident() - start)
    """
    counted, resident = np.loadtxt(run_python(script).splitlines()).T
    assert counted.max() < 1.15 * counted[0]
    assert resident.max() < 1.15 * resident[1]
    assert resident.max() < 1.3 * counted.max() + 1e6


@linux_only
def test_lack_of_memory_is_a_memory_error_and_changes_nothing():
    script = f"""{RESIDENT}
    import pickle, resource
    random = np.random.default_rng(0)
    frames = FrameArray((100_000, 4, 84, 84), layout="CHW")
    first, batch = random.integers(0, 256, (2, 64, 4, 84, 84), np.uint8)
    frames[:64] = first
    usual = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**25, usual[1]))
    try:
        for row in range(64, len(frames), 64):
            batch += 1
            frames[row : row + 64] = batch
    except MemoryError as error:
        print(error)
    for attempt in (np.asarray, pickle.dumps):
        try:
            attempt(frames)
        except MemoryError:
            print("refused")
    resource.setrlimit(resource.RLIMIT_AS, usual)
    assert np.array_equal(frames[:64], first) and not frames[row : row + 64].any()
    """
    expected = ["there is not enough memory for the FrameArray", "refused", "refused"]
    assert run_python(script).splitlines() == expected
