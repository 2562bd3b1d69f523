import os
import subprocess
import sys
from pathlib import Path

import pytest

import framewarp as fw

SCRIPT = Path(__file__).parents[1] / "examples" / "pixel_control.py"


@pytest.mark.torch
def test_a_short_run_learns_and_goes_on_from_its_checkpoint(tmp_path):
    import torch

    def run(steps):
        options = ["--steps", str(steps), "--warm-up", "2", "--batch", "4", "--output", tmp_path]
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        subprocess.run([sys.executable, SCRIPT, *options], env=environment, check=True)
        _, count, _, (_, optimizer) = torch.load(tmp_path / "state.pt")
        first = fw.load(tmp_path / f"frames-{steps}.fw")["now"][0]
        return count, optimizer["state"][0]["step"], first

    before, after = run(7), run(12)
    assert 5 <= before[0] < after[0] <= 12
    assert 0 < before[1] < after[1]
    assert before[2].any()
    assert (before[2] == after[2]).all()
    assert {file.name for file in tmp_path.iterdir()} == {"state.pt", "frames-12.fw"}
