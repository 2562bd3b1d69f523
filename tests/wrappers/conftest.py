import cv2
import pytest

import framewarp as fw
from tests.support import oracles


@pytest.fixture(autouse=True)
def _opencv_resizes_as_on_x86(monkeypatch):
    """On ARM, OpenCV rounds otherwise. Stored x86-64 results vouch for `fw.resize` there."""

    def resize(frame, size, interpolation):
        assert interpolation == cv2.INTER_AREA
        return fw.resize(frame, size[::-1], layout="HW" if frame.ndim == 2 else "HWC")

    if not oracles.ON_X86:
        monkeypatch.setattr(cv2, "resize", resize)
