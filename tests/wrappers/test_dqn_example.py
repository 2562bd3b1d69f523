import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

SCRIPT = Path(__file__).parents[2] / "examples" / "dqn.py"


@pytest.mark.torch
def test_a_short_run_learns_logs_and_plots(tmp_path):
    options = ["--steps", "300", "--warm-up", "220", "--episode-steps", "100", "--output", "run"]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, SCRIPT, *options], cwd=tmp_path, env=environment, check=True)

    log = (tmp_path / "run" / "log.txt").read_text()
    episodes = re.findall(r"step=(\d+) score=-?\d+\.0 epsilon=(\S+) loss=(\S+)", log)
    assert [row[:2] for row in episodes] == [("100", "1.000"), ("200", "1.000"), ("300", "0.020")]
    assert 0 < float(episodes[-1][2]) < 1
    with Image.open(tmp_path / "run" / "scores.png") as picture:
        colours = {colour for _, colour in picture.convert("RGB").getcolors(2**24)}
    assert (31, 119, 180) in colours  # The blue of matplotlib's first curve.
