"""The envs of one process. The caller and every worker run this same code."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias
from weakref import WeakSet

from gymnasium import Env, Space
from numpy.typing import NDArray

from framewarp._pool.buffers import Buffers
from framewarp._pool.failure import Failure
from framewarp._pool.spaces import Path

EnvFn: TypeAlias = Callable[[], Env[Any, Any]]


class Description(NamedTuple):
    """What a vector env needs to know of an env. Only env 0 gives the last two."""

    observation_space: Space[Any]
    action_space: Space[Any]
    metadata: Any = None
    render_mode: str | None = None


class Block(ABC):
    """Each command returns a list with an item per env, or raises a `Failure`.

    A subclass adds the commands of one kind of vector env.
    """

    #: How the user of such a vector env gives each env a process, to end a sentence.
    how_to_isolate: ClassVar[str]
    #: The blocks whose envs are open in this process. A fork inherits them.
    _with_open_envs: ClassVar[WeakSet["Block"]] = WeakSet()

    buffers: Buffers
    #: Where observations are written: the buffers, unless the owner points this elsewhere.
    destination: dict[Path, NDArray[Any]]

    def __init__(self, indices: range) -> None:
        self.indices = indices
        self.envs: list[Env[Any, Any]] = []

    def build(self, env_fns: Sequence[EnvFn]) -> list[Description]:
        descriptions = []
        for index, env_fn in zip(self.indices, env_fns, strict=True):
            try:
                env = self._adopt(env_fn())
                more = (env.metadata, env.render_mode) if index == 0 else ()
                descriptions.append(Description(env.observation_space, env.action_space, *more))
            except Exception as error:
                advice = f"; {self.advice_on_crowding()}" if Block._with_open_envs else ""
                raise Failure(f"env {index}{advice}", error) from None
            self.envs.append(env)
            Block._with_open_envs.add(self)
        return descriptions

    @classmethod
    def advice_on_crowding(cls) -> str:
        return f"if it cannot be built beside another env, {cls.how_to_isolate}"

    def attach(self, buffers: Buffers) -> list[Any]:
        self.buffers = buffers
        self.destination = buffers.observations
        return [None] * len(self.envs)

    @abstractmethod
    def step(self, actions: Any) -> list[Any]: ...

    def step_shared(self, dtype: str) -> list[Any]:
        # Copied, because an env may keep its action.
        return self.step(self.buffers.actions[dtype][self.indices.start : self.indices.stop].copy())

    def close(self) -> list[Any]:
        try:
            return self.close_envs()
        finally:
            self.envs = []

    def close_envs(self) -> list[Any]:
        """Close every env, also those after one that fails."""
        Block._with_open_envs.discard(self)
        failures = []
        for index, env in enumerate(self.envs, self.indices.start):
            try:
                env.close()
            except Exception as error:
                failures.append(Failure(f"env {index}", error))
        if failures:
            raise failures[0]
        return [None] * len(self.envs)

    def _adopt(self, env: Env[Any, Any]) -> Env[Any, Any]:
        """What is kept of an env that has just been made."""
        return env

    def _each(self, work: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        """`work(index, env, *row)` for each env."""
        results: list[Any] = []
        try:
            for row in zip(self.indices, self.envs, *columns, strict=False):
                results.append(work(*row))
        except Exception as error:
            raise Failure(f"env {self.indices[len(results)]}", error) from None
        return results
