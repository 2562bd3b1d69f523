"""The storage against TorchRL's own."""

import copy
import inspect
import io
import multiprocessing
import os
import pickle
from functools import partial

import pytest
import torch
import torchrl.data as rl
from tensordict import TensorDict, is_tensor_collection, lazy_stack, tensorclass
from torch.utils._pytree import tree_map
from torchrl.collectors import MultiSyncCollector
from torchrl.envs import CatFrames, Compose, GymEnv, MultiStepTransform, ToTensorImage

from framewarp import FrameArray
from framewarp.torchrl import LazyTensorStorage
from tests.store.play import noise
from tests.support.processes import posix_only

KINDS = LazyTensorStorage, rl.LazyTensorStorage
PIXELS = ["pixels", ("next", "pixels")]
SAMPLERS = {
    "random": rl.RandomSampler,
    "without replacement": rl.SamplerWithoutReplacement,
    "slice": partial(rl.SliceSampler, slice_len=3),
    "slice by ids": partial(rl.SliceSampler, slice_len=3, traj_key="episode"),
    "slice without replacement": partial(
        rl.SliceSamplerWithoutReplacement, slice_len=3, traj_key="episode", strict_length=False
    ),
    "prioritized": partial(rl.PrioritizedSampler, 40, 0.6, 0.4),
    "prioritized slice": partial(rl.PrioritizedSliceSampler, 40, 0.6, 0.4, slice_len=3),
}


def steps(first, count, envs=(), size=16):
    """Consecutive steps, in episodes of 7, with time on the last batch axis."""
    frames = torch.from_numpy(noise(*envs, count + 1, size, size, 3, seed=first))
    time = torch.arange(first, first + count).expand(*envs, count).clone()
    done = (time % 7 == 6)[..., None]
    following = {"done": done, "terminated": done, "truncated": done & False}
    following |= {"pixels": frames[..., 1:, :, :, :], "reward": time[..., None] / 2}
    data = {"pixels": frames[..., :-1, :, :, :], "depth": frames[..., 1:, :, :, 0] / 7}
    data |= {"action": time % 3, "episode": time // 7, "next": following}
    return TensorDict(data, [*envs, count])


def assert_same(ours, theirs):
    assert type(ours) is type(theirs) or isinstance(ours, torch.Tensor)
    if is_tensor_collection(ours):
        assert (ours.batch_size, ours.device) == (theirs.batch_size, theirs.device)
        ours, theirs = ours.to_dict(), theirs.to_dict()
    torch.testing.assert_close(tree_map(torch.clone, ours), theirs, rtol=0, atol=0)


def make(kind, sampler="random", ndim=1, **options):
    options = {"batch_size": 6, "generator": torch.Generator().manual_seed(0)} | options
    storage = kind(40, ndim=ndim)
    return rl.TensorDictReplayBuffer(storage=storage, sampler=SAMPLERS[sampler](), **options)


def filled(kind, count=25, ndim=1, **options):
    buffer = make(kind, ndim=ndim, **options)
    buffer.extend(steps(0, count // ndim, (2,) * (ndim - 1)))
    return buffer


def go_on(buffer, ndim=1, rounds=4):
    samples = []
    for turn in range(rounds):
        buffer.extend(steps(turn * 9, 9, (2,) * (ndim - 1)))
        samples += [buffer.sample(), buffer.sample()]
        if isinstance(buffer.sampler, rl.PrioritizedSampler):
            buffer.update_tensordict_priority(
                samples[-1].set("td_error", samples[-1]["action"] + 1.0)
            )
    return samples


def assert_go_on_alike(ours, theirs, **options):
    for pair in zip(go_on(ours, **options), go_on(theirs, **options), strict=True):
        assert_same(*pair)
        assert {type(leaf) for leaf in pair[0].values(True, True)} == {torch.Tensor}
    assert len(ours.storage._frames()) == 3


@pytest.fixture
def decoded(monkeypatch):
    """How many values each read of a FrameArray gave."""
    sizes, get = [], FrameArray.get

    def counting(*args, **kwargs):
        sizes.append((frames := get(*args, **kwargs)).size)
        return frames

    monkeypatch.setattr(FrameArray, "get", counting)
    return sizes


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_same_seed_gives_the_same_samples(sampler, ndim):
    assert_go_on_alike(*(make(kind, sampler, ndim) for kind in KINDS), ndim=ndim, rounds=6)


def test_with_transforms():
    def transform():
        stack = CatFrames(2, dim=-3, in_keys=PIXELS)
        return Compose(ToTensorImage(in_keys=PIXELS), stack, MultiStepTransform(2, 0.9))

    pair = [make(kind, "slice", transform=transform()) for kind in KINDS]
    assert_go_on_alike(*pair)


def test_with_prefetch():
    pair = [filled(kind, prefetch=1) for kind in KINDS]
    for _ in range(5):
        assert_same(*(buffer.sample() for buffer in pair))


@tensorclass
class Step:
    pixels: torch.Tensor
    action: torch.Tensor


@pytest.mark.parametrize(
    "form",
    [
        lambda data: data["pixels"],
        lambda data: (data["pixels"], {"next": data["next", "pixels"], "action": data["action"]}),
        lambda data: Step(data["pixels"], data["action"], batch_size=data.batch_size),
        lambda data: lazy_stack(data.unbind(0)),
        lambda data: list(data.unbind(0)),
    ],
    ids=["tensor", "pytree", "tensorclass", "lazy stack", "list"],
)
def test_other_forms_of_data(form, tmp_path):
    pair = [rl.ReplayBuffer(storage=kind(12)) for kind in KINDS]
    for buffer in pair:
        buffer.extend(form(steps(0, 9)))
        buffer.dumps(tmp_path / type(buffer.storage).__module__)
        buffer.extend(form(steps(50, 9)))
        buffer.loads(tmp_path / type(buffer.storage).__module__)
        buffer.extend(form(steps(9, 5)))
        buffer.add(buffer[torch.tensor(4)])
    assert pair[0].storage._frames()
    assert_same(*(buffer[torch.arange(12)] for buffer in pair))


def test_leaves_that_are_not_tensors_stay():
    pair = [make(kind) for kind in KINDS]
    for buffer in pair:
        for step in steps(0, 5):
            buffer.add(step.set_non_tensor("task", f"task {step['action']}"))
    ours, theirs = (buffer.sample() for buffer in pair)
    assert ours.pop("task").tolist() == theirs.pop("task").tolist()
    assert_same(ours, theirs)


@pytest.mark.parametrize("ndim", [1, 2])
def test_reading_and_writing_by_index_and_key(ndim):
    pair = [filled(kind, ndim=ndim) for kind in KINDS]
    for buffer in pair:
        buffer.storage[1] = buffer.storage[0].clone()
        buffer[:]["next", "pixels"][1] = 9
        buffer.set_("depth", buffer.storage[:]["depth"] * 2)
        buffer.set_at_("pixels", buffer.storage[5]["pixels"] // 2, 3)
        buffer.update_({"action": buffer.storage[:]["action"] + 1})
    for index in [slice(None), (1, ...), [1, 0], slice(1, 2), "pixels"]:
        assert_same(*(buffer[index] for buffer in pair))
    assert "pixels" in repr(pair[0])


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("sampler", [name for name in SAMPLERS if "slice" in name])
def test_finding_episodes_decodes_no_pixel(sampler, ndim, decoded):
    buffer = filled(LazyTensorStorage, ndim=ndim, sampler=sampler)
    buffer.sampler.sample(buffer.storage, 6)
    assert buffer["action"].shape == buffer[:]["pixels"].shape[:ndim]
    repr(buffer)
    assert not decoded
    batch = buffer.sample()
    assert sum(decoded) == sum(batch[key].numel() for key in [*PIXELS, "depth"])


def test_pixels_and_next_pixels_are_kept_once():
    storage, data = LazyTensorStorage(10**5), steps(0, 300, size=64).exclude("depth")
    assert storage.nbytes_stored == 0
    storage.set(0, data[0])
    empty = storage.nbytes_stored
    storage.set(torch.arange(300), data)
    assert 0.9 < (storage.nbytes_stored - empty) / data["pixels"].nbytes < 1.2
    assert empty < 100 * 10**5


def by_dump(source, target, folder):
    source.dumps(folder)
    target.loads(folder)


def by_state_dict(source, target, folder):
    torch.save(source.state_dict(), file := io.BytesIO())
    target.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("is_fresh", [True, False], ids=["fresh", "used"])
@pytest.mark.parametrize("saver", KINDS, ids=["ours", "upstream's"])
@pytest.mark.parametrize("move", [by_dump, by_state_dict])
def test_a_checkpoint_goes_on_alike(move, saver, is_fresh, ndim, tmp_path, decoded):
    pair = [make(kind, ndim=ndim) if is_fresh else filled(kind, 50, ndim) for kind in KINDS]
    move(filled(saver, ndim=ndim), pair[0], tmp_path / "ours")
    assert not decoded
    move(filled(rl.LazyTensorStorage, ndim=ndim), pair[1], tmp_path / "theirs")
    assert_same(pair[0][:], pair[1][:])
    assert_go_on_alike(*pair, ndim=ndim, rounds=2)


@pytest.mark.parametrize("is_fresh", [True, False], ids=["fresh", "used"])
@pytest.mark.parametrize(
    ("move", "error"), [(by_dump, FileNotFoundError), (by_state_dict, KeyError)]
)
def test_upstreams_storage_refuses_a_packed_checkpoint(move, error, is_fresh, tmp_path):
    filled(rl.LazyTensorStorage).dumps(tmp_path)
    target = make(rl.LazyTensorStorage) if is_fresh else filled(rl.LazyTensorStorage)
    with pytest.raises(error):
        move(filled(LazyTensorStorage), target, tmp_path)


def test_a_dump_that_does_not_fit_or_lacks_its_frames_is_refused(tmp_path):
    filled(LazyTensorStorage).storage.dumps(tmp_path)
    other = LazyTensorStorage(40)
    other.set(0, steps(0, 1, size=20)[0])
    with pytest.raises(ValueError, match=r"20, 20.* was saved"):
        other.loads(tmp_path)
    (tmp_path / "frames.fw").unlink()
    with pytest.raises(FileNotFoundError, match=r"frames\.fw"):
        LazyTensorStorage(40).loads(tmp_path)


@pytest.mark.parametrize("is_fresh", [True, False])
def test_frames_left_under_a_newer_dump_of_upstreams_are_ignored(is_fresh, tmp_path):
    filled(LazyTensorStorage).dumps(tmp_path)
    newer = make(rl.LazyTensorStorage)
    newer.extend(steps(100, 30))
    newer.dumps(tmp_path)
    loaded = make(LazyTensorStorage) if is_fresh else filled(LazyTensorStorage)
    loaded.loads(tmp_path)
    assert_same(loaded[:], newer[:])


def test_a_dump_without_its_frames_leaves_the_storage_as_it_was(tmp_path):
    filled(LazyTensorStorage, 30).dumps(tmp_path)
    (tmp_path / "storage" / "frames.fw").unlink()
    pair = [filled(kind) for kind in KINDS]
    with pytest.raises(FileNotFoundError, match=r"frames\.fw"):
        pair[0].loads(tmp_path)
    assert_same(pair[0][:], pair[1][:])


def test_a_buffer_that_got_another_storage_can_be_shared():
    buffer = make(LazyTensorStorage)
    buffer.set_storage(rl.LazyTensorStorage(40))
    assert buffer.share().shared


def test_another_checkpointer_saves_the_pixels(tmp_path):
    source, target = (filled(LazyTensorStorage, count) for count in (25, 3))
    for buffer in (source, target):
        buffer.storage.checkpointer = rl.TensorStorageCheckpointer()
    by_dump(source, target, tmp_path)
    assert_same(target[:], source[:].clone())
    (upstreams := make(rl.LazyTensorStorage)).loads(tmp_path)
    assert_same(source[:], upstreams[:])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_stays_packed_and_is_its_own(clone, decoded):
    source = filled(LazyTensorStorage)
    ours = clone(source)
    source.extend(steps(99, 30))
    assert not decoded
    assert_go_on_alike(ours, filled(rl.LazyTensorStorage))
    with pytest.raises(ValueError, match="sharing between processes"):
        ours.share()


def test_it_takes_upstreams_arguments():
    ours, theirs = (inspect.signature(kind).parameters.values() for kind in KINDS)
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]
    pair = [rl.TensorDictReplayBuffer(storage=kind(9, device="auto")) for kind in KINDS]
    for buffer in pair:
        buffer.extend(steps(0, 5).to("cpu"))
    assert_same(pair[0][:], pair[1][:])


def collect_in_workers(buffer):
    make_env = partial(GymEnv, "CartPole-v1")
    MultiSyncCollector([make_env], frames_per_batch=4, replay_buffer=buffer).shutdown()


def spawn_with(storage):
    multiprocessing.get_context("spawn").Process(target=len, args=(storage,)).start()


@pytest.mark.parametrize(
    ("ask", "name"),
    [
        (lambda: LazyTensorStorage(9, device="cuda"), "device='cuda'"),
        (lambda: LazyTensorStorage(9, device="auto").set(0, steps(0, 1)[0].to("meta")), "meta"),
        (lambda: LazyTensorStorage(9, compilable=True), "compilable"),
        (lambda: LazyTensorStorage(9, consolidated=True), "consolidated"),
        (lambda: LazyTensorStorage(9, shared_init=True), "shared_init"),
        (lambda: make(LazyTensorStorage, shared=True), "shared=True"),
        (lambda: make(LazyTensorStorage).share(), "between processes"),
        (lambda: LazyTensorStorage(9).as_dataset(), "DataLoader"),
        (lambda: collect_in_workers(rl.ReplayBuffer(storage=LazyTensorStorage(9))), "collector"),
        (lambda: spawn_with(filled(LazyTensorStorage).storage), "between processes"),
    ],
)
def test_what_it_cannot_serve_is_refused_by_name(ask, name):
    with pytest.raises(ValueError, match=f"cannot serve .*{name}"):
        ask()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_cannot_write():
    storage, step = filled(LazyTensorStorage).storage, steps(0, 1)[0]
    if (child := os.fork()) == 0:
        try:
            storage.set(25, step)
        except ValueError as error:
            os._exit(7 * ("between processes" in str(error)))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert len(storage) == 25
