"""The manual's edits to other projects' buffers: the new lines leave what the old lines do."""

import types

import numpy as np
import pytest

from tests.store.play import noise
from tests.support.recipes import blocks

STACKS = noise(6, 9, 16, 16)


def run(heading, sign, idx=2):
    [diff] = blocks(heading, "diff", page="buffers")
    buffer = types.SimpleNamespace(idx=idx, _nstep=3)
    names = {"np": np, "self": buffer, "idx": idx, "capacity": 6, "obs_shape": STACKS.shape[1:]}
    names |= {"obs": STACKS[0], "next_obs": STACKS[1], "episode": {"observation": STACKS}}
    exec("\n".join(line[1:] for line in diff.splitlines() if line.startswith(sign)), names)
    return types.SimpleNamespace(**names)


def test_drq_v2():
    old, new = (run("DrQ-v2", sign) for sign in "-+")
    assert np.array_equal([new.obs, new.next_obs], [old.obs, old.next_obs])
    assert new.obs.flags.writeable  # Or PyTorch warns as it collates.
    assert new.episode["observation"].nbytes_stored


def test_drq_rad_and_curl():
    old, new = (run("DrQ, RAD and CURL", sign).self for sign in "-+")
    for name in ("obses", "next_obses"):
        assert np.array_equal(getattr(new, name)[[2]], getattr(old, name)[[2]])
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(new.obses[2], STACKS[3])


def test_cleanrls_rainbow():
    old, new = (run("CleanRL's Rainbow", sign).self for sign in "-+")
    for name in ("buffer_obs", "buffer_next_obs"):
        for buffer in (old, new):
            getattr(buffer, name)[4] = STACKS[:1]  # Its one env leaves an axis of length 1.
        assert np.array_equal(getattr(new, name)[[4, 0, 4]], getattr(old, name)[[4, 0, 4]])
