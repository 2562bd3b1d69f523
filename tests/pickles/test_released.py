"""What users pickled with a released framewarp loads, and goes on as it did there."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from packaging.version import Version

from tests.pickles.cases import digest, go_on, write_recordings

pytestmark = pytest.mark.skipif(
    Version(np.__version__) < Version("2")
    or Version(gym.__version__) < Version("1.4")
    or os.name != "posix",
    reason="the pickles hold POSIX paths, and objects of NumPy 2 and Gymnasium 1.4",
)


def stored():
    for path in sorted(Path(__file__).parent.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            for name, expected in json.loads(archive.read("digests.json")).items():
                data = archive.read(f"{name}.pickle")
                marks = [pytest.mark.torch] * (name == "for_torch")
                yield pytest.param(name, data, expected, id=f"{path.stem}: {name}", marks=marks)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("recordings"))
        write_recordings()
        return Path.cwd()


@pytest.mark.parametrize(("name", "data", "expected"), list(stored()))
def test_it_loads_and_goes_on_alike(name, data, expected, recordings, monkeypatch):
    monkeypatch.chdir(recordings)
    shutil.rmtree("episodes", ignore_errors=True)  # Those of another release's recorder.
    assert digest(go_on(name, pickle.loads(data))) == expected
