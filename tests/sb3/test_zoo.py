"""The manual's command runs the RL Zoo's real training. Its tuning and its hub are stand-ins."""

import pickle
import subprocess
import sys
from pathlib import Path

from framewarp.sb3.buffers import NStepReplayBuffer
from tests.support import frameworks
from tests.support.recipes import blocks

# The Zoo patches Gymnasium as it is imported, so this has a process to itself.
SCRIPT = """
import runpy, sys
from unittest import mock
import ale_py, sb3_contrib

class Name(str):
    gym_id = property(str.__str__)

optuna = ["", ".pruners", ".samplers", ".study", ".trial", ".visualization"]
for name in ["yaml", "huggingface_hub", "huggingface_sb3", *("optuna" + each for each in optuna)]:
    sys.modules[name] = mock.MagicMock(EnvironmentName=Name)
sys.path.append(sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
SETTINGS = {
    "env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"],
    "frame_stack": 4,
    "policy": "CnnPolicy",
    "n_timesteps": 12,
    "buffer_size": 100_000,
    "n_steps": 3,
}


def test_the_command_trains_with_our_buffer(tmp_path):
    (tmp_path / "settings.py").write_text(f"hyperparams = {{'atari': {SETTINGS}}}")
    [command] = blocks("RL Zoo", "sh", page="buffers")
    options = "--conf-file settings --save-replay-buffer --eval-freq -1 --device cpu"
    arguments = [frameworks.FOLDER, *command.split()[2:], *options.split()]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    [saved] = Path(tmp_path).rglob("replay_buffer.pkl")
    buffer = pickle.loads(saved.read_bytes())
    assert (type(buffer), buffer.size()) == (NStepReplayBuffer, 12)
