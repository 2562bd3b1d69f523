"""Users keep prepared folders. Every later release must open this one, so never edit its bytes."""

import numpy as np
import pytest

import framewarp as fw
from framewarp.datasets import GrandChallenge

MANIFEST = """{"format": "framewarp-prepared", "version": 1,
"pipeline": [
  ["pad", {"top": 20, "bottom": 20, "left": 0, "right": 0, "value": 0}],
  ["max_pool", {}],
  ["grayscale", {"formula": "opencv", "order": "rgb", "keep_dim": false}],
  ["crop", {"top": 1, "left": 2, "height": 200, "width": 100}],
  ["downsample", {"step": [2, 2]}],
  ["resize", {"size": [1, 2], "method": "area"}]],
"trajectories": [{"name": "10", "rows": 4, "screens": 2}, {"name": "9", "rows": 3, "screens": 3}]}
"""
ARRAYS = {
    "frames.npy": (
        "{'descr': '|u1', 'fortran_order': False, 'shape': (5, 1, 2), }",
        "0a0b 1415 1e1f 2829 3233",
    ),
    "actions.npy": (
        "{'descr': '<i8', 'fortran_order': False, 'shape': (7,), }",
        "0100000000000000 0200000000000000 0300000000000000 0400000000000000"
        "0500000000000000 0600000000000000 1100000000000000",
    ),
    # 0, 0, 0 and 2, then 1, 0 and 0: the first trajectory wins by a row that has no screen.
    "rewards.npy": (
        "{'descr': '<f8', 'fortran_order': False, 'shape': (7,), }",
        "0000000000000000 0000000000000000 0000000000000000 0000000000000040"
        "000000000000f03f 0000000000000000 0000000000000000",
    ),
}


def test_a_folder_of_version_1_opens(tmp_path):
    folder = tmp_path / "pinball"
    folder.mkdir()
    (folder / "manifest.json").write_text(MANIFEST)
    for name, (header, data) in ARRAYS.items():
        start = b"\x93NUMPY\x01\x00\x76\x00" + header.encode().ljust(117) + b"\n"
        (folder / name).write_bytes(start + bytes.fromhex(data))

    pipeline = fw.Pipeline().pad(top=20, bottom=20).max_pool().grayscale()
    pipeline = pipeline.crop(1, 2, 200, 100).downsample(2).resize((1, 2))
    with pytest.warns(UserWarning, match="trajectory 10"):
        data = GrandChallenge(tmp_path, "pinball", stack_size=2, pipeline=pipeline)
    frames, actions = data.get_batch(range(len(data)))
    assert frames.dtype == np.uint8
    assert frames.tolist() == [
        [[[30, 31]], [[40, 41]]],
        [[[40, 41]], [[50, 51]]],
        [[[10, 11]], [[20, 21]]],
    ]
    assert actions.tolist() == [6, 17, 2]
