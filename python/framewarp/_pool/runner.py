"""Some envs in this process: all that a vector env without workers has, and what a worker has."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

from gymnasium import Env, Space, error

from framewarp._pool.batch import Batch, Layout
from framewarp._pool.failure import Failure
from framewarp._pool.pickling import detached
from framewarp._pool.shared_memory import SharedMemory
from framewarp._spaces import fit, pick

EnvFn: TypeAlias = Callable[[], Env[Any, Any]]
#: An env's index, and the arguments for it.
Job: TypeAlias = tuple[int, tuple[Any, ...]]

# Faults in a factory's own text, which no process to itself would mend.
_MISTAKES = TypeError, NameError, AttributeError, ImportError, FileNotFoundError, error.Error
_STORED_VERSION = 1


class Overdue(Exception):
    """The envs have not finished in the time given."""


class Description(NamedTuple):
    """What a vector env needs to know of an env. Only env 0 gives the last two."""

    observation_space: Space[Any]
    action_space: Space[Any]
    metadata: Any = None
    render_mode: str | None = None


class EnvRunner(ABC):
    """Holds the envs that `indices` names. A subclass steps them as one framework does."""

    #: How the user of such a vector env gives each env a process, to end a sentence.
    how_to_isolate: ClassVar[str]
    num_workers = 1

    batch: Batch

    def __init__(self, env_fns: Sequence[EnvFn], indices: range) -> None:
        self.indices = indices
        self.envs: list[Env[Any, Any]] = []
        #: The observation that each env gave last, by index.
        self.latest: dict[int, Any] = {}
        self._env_fns = env_fns
        self._started: Callable[[], list[Any]] = list

    # What a `WorkerPool` has too.

    def build(self) -> list[Description]:
        self._started = self.build_envs
        return self.wait()

    def attach(self, layout: Layout, memory: SharedMemory | None = None) -> None:
        self.batch = Batch(layout, memory)

    def start_each(self, method: str, jobs: Sequence[Job]) -> None:
        self._started = partial(self.each, method, jobs)

    def start_step(self, actions: Any, *args: Any) -> None:
        self._started = partial(self.step, actions, *args)

    def wait(self, timeout: float | None = None) -> list[Any]:
        """Do what was started. Nothing can interrupt it, so a timeout is only reported."""
        work, self._started = self._started, list
        start = time.monotonic()
        try:
            results = work()
        except Failure as failure:
            failure.reraise()
        if timeout is not None and time.monotonic() - start > timeout:
            self._started = results.copy
            raise Overdue
        return results

    def close(self, timeout: float | None = None, *, terminate: bool = False) -> None:
        """The envs still take calls afterwards, as they do in upstream's vector envs."""
        if failure := self.close_envs():
            failure.reraise()

    def discard(self) -> None:
        """Close for a caller that has an error of its own to report."""
        with suppress(Exception):
            self.close()

    # The work itself. An env's exception leaves it as a `Failure`.

    @abstractmethod
    def step(self, actions: Any, *args: Any) -> list[Any]:
        """Step each env and fill its rows of the batch. Returns what has no place there."""

    def each(self, method: str, jobs: Iterable[Job]) -> list[Any]:
        """`self.method(index, env, *arguments)` for each job."""
        work, results = getattr(self, method), []
        for index, arguments in jobs:
            try:
                results.append(work(index, self.envs[index - self.indices.start], *arguments))
            except Exception as error:
                raise Failure(f"env {index}", error) from None
        return results

    def store(self, index: int, observation: Any) -> Any:
        """Write the leaves that have an array, and return the others."""
        self.latest[index] = observation
        for path, rows in self.batch.observations.items():
            leaf = pick(observation, path) if path else observation
            rows[index] = fit(leaf, rows.shape[1:], rows.dtype, path)
        irregular = self.batch.layout.irregular
        return irregular and [detached(pick(observation, path)) for path in irregular]

    def close_envs(self) -> Failure | None:
        """Close every env, also those after one that fails. Returns the first failure."""
        failures = []
        for index, env in enumerate(self.envs, self.indices.start):
            try:
                env.close()
            except Exception as error:
                failures.append(Failure(f"env {index}", error))
        return failures[0] if failures else None

    def build_envs(self, count: int | None = None) -> list[Description]:
        """Make the envs that are still missing, or the next `count` of them."""
        return [self._build_one(index) for index in self.indices[len(self.envs) :][:count]]

    def _build_one(self, index: int) -> Description:
        try:
            made = self._env_fns[index - self.indices.start]()
        except Exception as error:
            crowded = self.envs and not isinstance(error, _MISTAKES)
            advice = f"; {self.advice_on_crowding()}" if crowded else ""
            raise Failure(f"env {index}{advice}", error) from None
        try:
            env = self._adopt(made)
            self.envs.append(env)
            more = (env.metadata, env.render_mode) if index == 0 else ()
            return Description(env.observation_space, env.action_space, *more)
        except Exception as error:
            raise Failure(f"env {index}", error) from None

    @classmethod
    def advice_on_crowding(cls) -> str:
        return f"if it cannot run beside another env, {cls.how_to_isolate}"

    @abstractmethod
    def _adopt(self, env: Any) -> Env[Any, Any]:
        """What is kept of an env that has just been made."""

    # The stored form, which a vector env without workers puts into its pickle.

    def stored(self) -> dict[str, Any]:
        flags = self.batch.terminations.copy(), self.batch.truncations.copy()
        return {
            "version": _STORED_VERSION,
            "envs": self.envs,
            "latest": self.latest,
            "flags": flags,
        }

    @classmethod
    def restored(cls, stored: dict[str, Any], layout: Layout) -> "EnvRunner":
        if stored["version"] > _STORED_VERSION:
            raise ValueError("This vector env was stored by a later framewarp; upgrade to load it")
        runner = cls([], range(layout.num_envs))
        runner.envs, runner.latest = stored["envs"], stored["latest"]
        runner.attach(layout)
        runner.batch.terminations[:], runner.batch.truncations[:] = stored["flags"]
        return runner
