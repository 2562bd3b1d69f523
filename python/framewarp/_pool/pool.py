"""What both kinds of vector env stand on: envs in processes, and the order of calls to them."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.context import BaseContext
from multiprocessing.util import Finalize
from typing import Any, TypeVar

import numpy as np
from gymnasium import Space
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from numpy.typing import NDArray

from framewarp._pool.block import Block, Description, EnvFn
from framewarp._pool.buffers import Buffers, Layout
from framewarp._pool.crew import Crew, Overdue
from framewarp._pool.failure import Failure
from framewarp._pool.serve import GRACE_SECONDS
from framewarp._pool.spaces import Path

_Result = TypeVar("_Result")


class Pool:
    """Takes one call at a time: `prepare`, then `start` or `start_step`, then `wait`.

    A call has the name of the `Block` method that does its work.

    Args:
        owner: What errors call the vector env.
        make_block: Makes the block for a run of envs. It must be picklable.
        shares: The envs of each process. The first is the caller.
    """

    def __init__(
        self, owner: str, make_block: Callable[[range], Block], shares: list[range]
    ) -> None:
        self._owner = owner
        self.num_envs = shares[-1].stop
        #: How many envs, from the first on, live in the caller. Their results cross no pipe.
        self.num_local = len(shares[0])
        #: How many processes hold envs.
        self.num_workers = sum(map(bool, shares))
        #: The call that was started and whose results have not been returned.
        self.pending: str | None = None
        #: Whether that call was cut short, so that another may take its place.
        self._given_up = False
        crew = Crew(make_block, shares)
        self._crew: Crew | None = crew
        # Unlike `atexit` and `weakref.finalize`, this runs before `multiprocessing` joins its
        # children, also when the caller is itself such a child, and never in a forked copy.
        self._finalizer = Finalize(self, crew.close_unattended, exitpriority=10)

    @property
    def closed(self) -> bool:
        return self._crew is None

    @property
    def crew(self) -> Crew:
        if self._crew is None:
            raise ClosedEnvironmentError(f"This {self._owner} has been closed")
        return self._crew

    @property
    def buffers(self) -> Buffers:
        return self.crew.local.buffers

    @contextmanager
    def building(
        self, env_fns: Sequence[EnvFn], context: str | BaseContext | None, *, daemon: bool
    ) -> Iterator[list[Description]]:
        """Make the envs. The body must `attach`; if it fails, no env or process is left."""
        try:
            # Asking for the default context would fix it for the whole program.
            if isinstance(context, str) or (context is None and self.num_local < self.num_envs):
                context = multiprocessing.get_context(context)
            elif not isinstance(context, BaseContext | None):
                raise ValueError(f"context must be a start method or a context, got {context!r}")
            yield self.crew.build(env_fns, context, daemon=daemon)
        except BaseException:
            self._finalizer()
            raise

    def attach(
        self,
        leaves: dict[Path, Space[Any]],
        action_space: Space[Any],
        *,
        irregular: Sequence[Path] = (),
        in_memory: bool = True,
    ) -> None:
        """Give all blocks their buffers. `leaves` are the parts of an observation that go there."""
        layout = Layout(leaves, [*irregular], action_space, self.num_envs, len(self.crew.workers))
        self.crew.attach(layout, in_memory)

    def prepare(self, name: str) -> None:
        crew = self.crew
        if self._given_up:
            crew.abandon()
        elif self.pending is not None:
            raise AlreadyPendingCallError(
                f"Cannot start {name} before {self.pending}_wait() has been called", self.pending
            )
        self.give_up()  # Should the start be cut short, some workers have it and others not.

    def start(self, name: str, args_for: Callable[[slice], tuple[Any, ...]]) -> None:
        """`args_for` gives the arguments for a block's slice of the envs."""
        self.crew.start_each(name, args_for)
        self.pending, self._given_up = name, False

    def start_step(self, actions: Any, split: Callable[[Any], list[Any]]) -> None:
        """`split` gives an action per env, of a batch that is no plain array."""
        dtype = self.buffers.store_actions(actions)
        if dtype is None:
            listed = split(actions)
            self.start("step", lambda own: (listed[own],))
        else:
            self.crew.start("step_shared", dtype)
            self.pending, self._given_up = "step", False

    def wait(self, name: str, timeout: float | None = None, *, copy: bool = True) -> list[Any]:
        """An item per env. With `copy`, a step's or reset's `observations` are new arrays."""
        crew = self.crew
        if self.pending != name:
            raise NoAsyncCallError(f"{name}_wait() needs a call to {name}_async() first", name)
        if not self._given_up and name in ("step", "reset"):
            # A fresh batch takes this process's rows directly, which saves copying them twice.
            shared = self.buffers.observations
            crew.local.destination = (
                {path: np.empty(batch.shape, batch.dtype) for path, batch in shared.items()}
                if copy
                else shared
            )
        self.give_up()  # Unless the wait runs to its end.
        try:
            results = crew.finish(timeout)
        except Overdue:
            self.pending = name
            raise multiprocessing.TimeoutError(
                f"{name}_wait() timed out after {timeout} seconds"
            ) from None
        self._given_up = False
        return results

    def observations(self) -> dict[Path, NDArray[Any]]:
        """The batch of each leaf, once a step or reset has been waited for."""
        own, shared = self.num_local, self.buffers.observations
        batches = self.crew.local.destination
        if own < self.num_envs and batches is not shared:
            for path, batch in batches.items():
                batch[own:] = shared[path][own:]
        return dict(batches)

    def both_halves(self, start: Callable[[], object], wait: Callable[[], _Result]) -> _Result:
        """A call in one go. Wherever it is interrupted, it leaves nothing to be waited for."""
        try:
            start()
            return wait()
        except AlreadyPendingCallError:
            raise
        except BaseException:
            self.give_up()
            raise

    def give_up(self) -> None:
        """Drop the results of whatever call is under way."""
        self.pending, self._given_up = None, True

    def run(self, name: str, args_for: Callable[[slice], tuple[Any, ...]]) -> list[Any]:
        """A call that has no halves of its own."""
        self.prepare(name)
        return self.both_halves(lambda: self.start(name, args_for), lambda: self.wait(name))

    def close_envs_only(self) -> None:
        """For a pool without workers: it goes on taking calls, for envs that allow that."""
        self._finalizer.cancel()
        try:
            self.crew.local.close_envs()
        except Failure as failure:
            failure.reraise()

    def close(self, timeout: float | None = None, *, terminate: bool = False) -> None:
        """Close the envs. Workers are ended by force after `timeout`, or soon with `terminate`."""
        crew, self._crew = self.crew, None  # It holds the shared memory.
        self._finalizer.cancel()
        self.pending = None
        if terminate:
            crew.terminate()
        elif timeout is None and self._given_up and crew.busy:
            crew.close(GRACE_SECONDS)  # What the caller would not wait for may never end.
        else:
            crew.close(timeout)
