"""The only module that imports torch. `for_torch` imports it on demand."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from torch.utils.data import IterableDataset, get_worker_info

T = TypeVar("T")


class SharedRollouts(IterableDataset[T]):
    """Gives each DataLoader worker `share(worker, workers, worker_seed)`."""

    def __init__(self, share: Callable[[int, int, int | None], Iterator[T]]) -> None:
        self._share = share

    def __iter__(self) -> Iterator[T]:
        worker = get_worker_info()
        if worker is None:
            return self._share(0, 1, None)
        return self._share(worker.id, worker.num_workers, worker.seed)
