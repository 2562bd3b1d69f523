"""Whatever `np.load` reads gives its values."""

import io
import zipfile

import numpy as np
import pytest

from framewarp.datasets import RolloutFrames, load_demonstrations
from tests.support.oracles import assert_same

pytestmark = pytest.mark.filterwarnings("error", "ignore:Duplicate name")

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
METHODS += [zipfile.ZIP_ZSTANDARD] if hasattr(zipfile, "ZIP_ZSTANDARD") else []


def npy(array, version=None):
    data = io.BytesIO()
    np.lib.format.write_array(data, array, version)
    return data.getvalue()


#: The entries of an archive that holds `array` under `key`.
SPELLINGS = {
    "plain": lambda key, array: [(f"{key}.npy", npy(array))],
    "no suffix": lambda key, array: [(key, npy(array))],
    "with and without": lambda key, array: [(f"{key}.npy", npy(-array)), (key, npy(array))],
    "saved again": lambda key, array: [(f"{key}.npy", npy(each)) for each in (-array, array)],
    "bytes after": lambda key, array: [(f"{key}.npy", npy(array) + bytes(20_000))],
    "version 2": lambda key, array: [(f"{key}.npy", npy(array, (2, 0)))],
    "version 3": lambda key, array: [(f"{key}.npy", npy(array, (3, 0)))],
    "fortran": lambda key, array: [(f"{key}.npy", npy(np.asfortranarray(array)))],
}


def save(path, method, spelling, **arrays):
    with zipfile.ZipFile(path, "w", method) as archive:
        for key, array in arrays.items():
            for name, data in SPELLINGS[spelling](key, array):
                archive.writestr(name, data)
    return path


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_archive_reads_as_numpy_reads_it(tmp_path, method, spelling):
    values = np.arange(1, 49, dtype=np.float32).reshape(2, 3, 2, 4)
    arrays = {"observations": values, "obs": values[:1, 0], "acs": values[:1, 1]}
    path = save(tmp_path / "a.npz", method, spelling, **arrays)
    obs, acs = load_demonstrations(path, score="mountain_car")
    order = np.random.RandomState(0).permutation(2)
    with np.load(path) as wanted:
        assert_same(np.array(list(RolloutFrames([path]))), wanted["observations"][..., 3:])
        assert_same(obs, wanted["obs"][0, order])
        assert_same(acs, wanted["acs"][0, order])


@pytest.mark.parametrize("method", METHODS[2:])
def test_packing_tighter_than_deflate_is_no_damage(tmp_path, method):
    observations = np.zeros((20, 84, 84, 4), np.float32)
    path = save(tmp_path / "a.npz", method, "plain", observations=observations)
    assert observations.nbytes > 1032 * path.stat().st_size
    assert len(list(RolloutFrames([path]))) == 20


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("spelling", ["plain", "bytes after"])
@pytest.mark.parametrize("place", [70, 2000])
def test_damage_is_found_under_every_method(tmp_path, method, spelling, place):
    observations = np.random.default_rng(0).random((4, 20, 20, 4), np.float32)
    path = save(tmp_path / "a.npz", method, spelling, observations=observations)
    data = bytearray(path.read_bytes())
    data[place] ^= 255
    path.write_bytes(data)
    with pytest.warns(UserWarning, match=r"a\.npz is corrupt"):
        assert list(RolloutFrames([path])) == []
