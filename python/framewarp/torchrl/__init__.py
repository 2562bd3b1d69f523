"""TorchRL's `LazyTensorStorage`, with the same samples, keeping images in `FrameArray`s."""

from framewarp._public import publish
from framewarp._require import require

require(__name__, "TorchRL", "0.15")

from framewarp.torchrl._storage import LazyTensorStorage  # noqa: E402

__all__ = ["LazyTensorStorage"]

publish(__name__)
del publish, require
