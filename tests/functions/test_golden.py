"""The stored results of OpenCV on x86-64, which every CPU must give."""

import pytest

from tests.functions.chains import Call
from tests.golden import make_hashes
from tests.golden.cases import digest, parse
from tests.support.oracles import ON_X86

STORED = make_hashes.TABLE.read_text().splitlines()[1:]


def test_every_stored_hash():
    wrong = []
    for line in STORED:
        wanted, case = line.split(" ", 1)
        if digest(Call(*parse(case), "HWC", seed=0).fused()) != wanted:
            wrong.append(case)
    assert len(STORED) > 300
    assert wrong == []


@pytest.mark.once
@pytest.mark.skipif(not ON_X86, reason="OpenCV gives other bytes here")
def test_the_installed_opencv_gives_the_stored_hashes():
    assert list(make_hashes.lines()) == STORED
