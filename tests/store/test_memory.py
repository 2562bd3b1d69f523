"""What a FrameArray costs."""

import numpy as np
import pytest

from framewarp import FrameArray
from tests.store.play import noise, panning, played, stacks_of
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
    before[0] = 0  # The first write makes the working memory.
    empty = before.nbytes_stored
    for row in range(len(before)):
        before[row], after[row] = stacks[row][1], stacks[row + 1][1]
    assert np.array_equal(after[-1], stacks[-1][1])
    return (before.nbytes_stored - empty) / (frames.size / PLANE)


KINDS = [("first", 1), ("last", 1), ("RGB", 3), ("RGB first", 3), ("RGB last", 3)]


@pytest.mark.parametrize(("kind", "colours"), KINDS)
@pytest.mark.parametrize(("steps", "envs"), [(100, 1), (20, 8), (5, 256)])
@pytest.mark.slow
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
    assert frames.nbytes_stored < frames.nbytes / 8


def cost(frames, layout="HWC", order=None):
    """Bytes for each of `frames`, written one by one."""
    array = FrameArray(frames.shape, frames.dtype, layout=layout)
    array[0] = 0
    empty = array.nbytes_stored
    for row in range(len(frames)) if order is None else order:
        array[row] = frames[row]
    assert np.array_equal(array, frames)
    return (array.nbytes_stored - empty) / len(frames)


def test_a_moving_camera_costs_less_than_one_raw_colour():
    assert cost(panning(60)) < 0.9 * PLANE


@pytest.mark.parametrize("turns", ["in a round", "at random"])
@pytest.mark.parametrize("scene", ["gray", "tinted", "panning"])
def test_the_order_of_envs_hardly_matters(scene, turns):
    if scene == "panning":
        frames = np.concatenate([panning(40, seed=env) for env in range(8)])
    else:
        frames = played()[:560, ..., None] // np.uint8([1] if scene == "gray" else [1, 2, 3])
    envs = np.tile(np.arange(8), len(frames) // 8)
    if turns == "at random":
        np.random.default_rng(0).shuffle(envs)
    mixed = np.empty_like(frames)
    mixed[np.argsort(envs, kind="stable")] = frames
    assert cost(mixed) < 1.2 * cost(frames)


def test_envs_that_take_turns_are_told_apart_by_small_sprites_alone():
    random, frames = np.random.default_rng(0), np.zeros((8, 500, 84, 84), np.uint8)
    for env, sprite in np.ndindex(8, 3):
        path = random.integers(76, size=2) + random.integers(-1, 2, (500, 2)).cumsum(axis=0)
        for frame, (top, left) in zip(frames[env], path % 76, strict=True):
            frame[top : top + 8, left : left + 8] = 70 * (sprite + 1)
    in_order, in_turn = (each.reshape(-1, 84, 84, 1) for each in (frames, frames.swapaxes(0, 1)))
    assert cost(in_turn) < 1.05 * cost(in_order)


@pytest.mark.parametrize("depth", [3, 6])
def test_a_gray_stack_is_not_taken_for_colours(depth):
    assert cost(stacks_of(noise(200, 84, 84), depth), "CHW") < 1.1 * PLANE


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("scale", [lambda x: x, lambda x: x / 255, lambda x: x * (1 / 255)])
def test_floats_that_were_bytes_cost_about_what_the_bytes_do(dtype, scale):
    for frames, layout in (noise(20, 84, 84, 3), "HWC"), (stacks_of(played()[:200]), "CHW"):
        assert cost(scale(frames.astype(dtype)), layout) < 1.3 * cost(frames, layout)


def test_random_overwrites_leave_few_holes():
    random, frames = np.random.default_rng(0), FrameArray((1500, 32, 32), layout="HW")
    sizes = []
    for lap in range(8):
        frames[random.integers(1500, size=1500) if lap else ...] = noise(1500, 32, 32, seed=lap)
        sizes.append(frames.nbytes_stored)
    assert max(sizes) < 1.25 * sizes[0]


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
    assert frames.nbytes_stored < held + 20 * PLANE  # Its last slab waits to be filled.


def test_a_million_empty_stacks_are_small():
    assert FrameArray((1_000_000, 4, 84, 84), layout="CHW").nbytes_stored < 1000


@linux_only
@pytest.mark.slow
def test_the_process_stays_flat_over_many_laps(tmp_path):
    np.save(tmp_path / "play.npy", played())
    script = f"""{RESIDENT}
    play = np.load({str(tmp_path / "play.npy")!r})
    start = resident()
    ring, step = FrameArray((6000, 4, 84, 84), layout="CHW"), 0
    stack = play[:4].copy()
    for lap in range(6):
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
@pytest.mark.parametrize("many", [False, True])
@pytest.mark.slow
def test_saving_and_loading_need_no_second_copy(tmp_path, many):
    """The array is mostly planes, or mostly their numbers."""
    script = f"""
    import ctypes, pickle, numpy as np, framewarp as fw
    def status(field):
        return 1024 * int(open("/proc/self/status").read().split(field + ":")[1].split()[0])
    def peak(work):
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        work()
        return (status("VmHWM") - before) / frames.nbytes_stored
    random, many = np.random.default_rng(0), {many}
    frames = fw.FrameArray((200, 500, 64, 32, 32) if many else (200, 100, 32, 32), layout="HW")
    for row in range(200):
        frames[row] = row % 7 + 1 if many else random.integers(0, 256, (100, 32, 32), np.uint8)
    path = {str(tmp_path / "frames")!r}
    with open(path, "w+b") as file:
        print(peak(lambda: pickle.dump(frames, file, pickle.HIGHEST_PROTOCOL)))
        file.seek(0)
        print(peak(lambda: pickle.load(file)) - 1)
    print(peak(lambda: fw.save(path, frames=frames)))
    print(peak(lambda: fw.load(path)) - 1)
    print(peak(lambda: fw.load(path, mmap_mode="r")))
    """
    assert np.loadtxt(run_python(script).splitlines()).max() < 0.3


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
