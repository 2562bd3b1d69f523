"""The real Atari code of RLlib, Tianshou, Dopamine and the RL Zoo, run without their frameworks.

`python tests/support/frameworks.py` installs their packages, bare, into a folder of the current
environment that is not on `sys.path`. So nothing else can import them, and Ray never starts.
"""

import functools
import importlib.util
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

RELEASES = ["ray==2.61.0", "tianshou==2.1.0", "dopamine-rl==4.1.2", "rl_zoo3==2.9.2"]
FOLDER = Path(sys.prefix, "stacks")


def _decorator(target=None, **_):
    return _decorator if target is None else target


def _run(name, stand_ins):
    """The module `name`, run while its imports of `stand_ins` find those."""
    path = FOLDER.joinpath(*name.split(".")).with_suffix(".py")
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; run `python {__file__}`")
    # Undoing the patch drops all modules that came meanwhile, and these cannot be loaded twice.
    for real in ("ale_py", "cv2", "gymnasium"):
        importlib.import_module(real)
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    with mock.patch.dict(sys.modules, stand_ins):
        spec.loader.exec_module(module)
    return module


@functools.cache
def rllib():
    marks = SimpleNamespace(PublicAPI=_decorator, DeveloperAPI=_decorator)
    stand_ins = {"ray.rllib.utils.annotations": marks}
    stand_ins["ray.rllib.utils.images"] = _run("ray.rllib.utils.images", stand_ins)
    return _run("ray.rllib.env.wrappers.atari_wrappers", stand_ins)


@functools.cache
def tianshou():
    bases = mock.Mock(EnvFactoryRegistered=object, EnvPoolFactory=object, EpochStopCallback=object)
    bases.BaseVectorEnv = bases.TrainingContext = bases.EnvMode = object
    unused = ("envpool", "tianshou.env", "tianshou.highlevel.env", "tianshou.highlevel.trainer")
    return _run("tianshou.env.atari.atari_wrapper", dict.fromkeys(unused, bases))


@functools.cache
def dopamine():
    networks = mock.Mock(**{"keras.Model": object, "Wrapper": object})
    unused = dict.fromkeys(("absl", "baselines.common", "gym", "tensorflow"), networks)
    gin = SimpleNamespace(configurable=_decorator)
    return _run("dopamine.discrete_domains.atari_lib", {**unused, "gin": gin})


def zoo():
    """`rl_zoo3.utils`. As the Zoo's import does, this replaces Gymnasium's TimeLimit for good."""
    importlib.import_module("stable_baselines3")
    _run("rl_zoo3.gym_patches", {})
    unused = ("yaml", "huggingface_hub", "huggingface_sb3", "sb3_contrib")
    return _run("rl_zoo3.utils", dict.fromkeys(unused, mock.MagicMock()))


if __name__ == "__main__":
    # The files that we run work on any Python, whatever their packages ask for.
    anywhere = ["--only-binary=:all:", "--python-version=3.11", "--ignore-requires-python"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", *anywhere]
    subprocess.run([*pip, f"--target={FOLDER}", *RELEASES], check=True)
