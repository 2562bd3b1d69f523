"""The envs of one process. The caller and every worker run this same code."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Env
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from framewarp._pool.buffers import Buffers
from framewarp._pool.copying import detached
from framewarp._pool.failure import Failure
from framewarp._pool.spaces import Path, pick

EnvFn: TypeAlias = Callable[[], Env[Any, Any]]
#: What of an env's step does not fit the buffers: its info and its irregular observation leaves.
Remainder: TypeAlias = tuple[dict[str, Any], Sequence[Any]]

_NEVER_RESET = object()


class Block:
    """Each command returns a list with an item per env, or raises a `Failure`."""

    buffers: Buffers
    #: Where observations are written: the buffers, unless the owner points this elsewhere.
    destination: dict[Path, NDArray[Any]]

    def __init__(self, indices: range, autoreset_mode: AutoresetMode) -> None:
        self.indices = indices
        self._rows = slice(indices.start, indices.stop)
        self.envs: list[Env[Any, Any]] = []
        self._resets_next_step = autoreset_mode is AutoresetMode.NEXT_STEP
        self._resets_same_step = autoreset_mode is AutoresetMode.SAME_STEP
        self._latest: dict[int, Any] = dict.fromkeys(indices, _NEVER_RESET)

    def build(self, env_fns: Sequence[EnvFn]) -> list[Any]:
        """Make the envs and return their spaces."""

        def build_one(index: int, env_fn: EnvFn) -> Any:
            env = env_fn()
            spaces = env.observation_space, env.action_space
            self.envs.append(env)
            return spaces

        return self._each(build_one, env_fns)

    def attach(self, buffers: Buffers) -> list[Any]:
        self.buffers = buffers
        self.destination = buffers.observations
        self._flags = buffers.terminations.data, buffers.truncations.data  # Quicker item by item.
        return [None] * len(self.envs)

    def reset(
        self, seeds: list[int | None], chosen: list[bool], options: dict[str, Any] | None
    ) -> list[Remainder]:
        def reset_one(index: int, env: Env[Any, Any], seed: int | None, wanted: bool) -> Remainder:
            if wanted:
                observation, info = env.reset(seed=seed, options=detached(options))
                self.buffers.terminations[index] = self.buffers.truncations[index] = False
            else:
                observation, info = self._latest[index], {}
                if observation is _NEVER_RESET:
                    raise ResetNeeded("The first reset must include every env")
            return {**info}, self._store(index, observation)

        return self._each(reset_one, self.envs, seeds, chosen)

    def step_shared(self, dtype: str) -> list[Remainder]:
        # Copied, because an env may keep its action.
        return self.step(self.buffers.actions[dtype][self._rows].copy())

    def step(self, actions: Any) -> list[Remainder]:
        # One flat loop: an emulator leaves the caches cold, and then each call is dear.
        rewards, (terminations, truncations) = self.buffers.rewards, self._flags
        whole = self.destination.get(())  # If an observation is a single array.
        form = None if whole is None else (whole.shape[1:], whole.dtype)
        results: list[Remainder] = []
        try:
            for index, env, action in zip(self.indices, self.envs, actions, strict=False):
                if self._resets_next_step and (terminations[index] or truncations[index]):
                    observation, info = env.reset()
                    rewards[index], terminations[index], truncations[index] = 0.0, False, False
                else:
                    observation, rewards[index], ended, cut, info = env.step(action)
                    terminations[index], truncations[index] = ended, cut
                    if self._resets_same_step and (ended or cut):
                        # Copied first, because the reset may reuse the env's arrays and dicts.
                        final = detached({"final_obs": observation, "final_info": info})
                        observation, info = env.reset()
                        info = {**final, **info}
                if (
                    whole is not None
                    and type(observation) is np.ndarray
                    and (observation.shape, observation.dtype) == form
                ):
                    whole[index] = self._latest[index] = observation
                    results.append(({**info}, ()))
                else:
                    results.append(({**info}, self._store(index, observation)))
        except Exception as error:
            raise Failure(f"env {self.indices[len(results)]}", error) from None
        return results

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        def call_one(index: int, env: Env[Any, Any]) -> Any:
            found = env.get_wrapper_attr(name)
            return found(*detached(args), **detached(kwargs)) if callable(found) else found

        return self._each(call_one, self.envs)

    def set_attr(self, name: str, values: Sequence[Any]) -> list[Any]:
        def set_one(index: int, env: Env[Any, Any], value: Any) -> None:
            env.set_wrapper_attr(name, detached(value))

        return self._each(set_one, self.envs, values)

    def close(self) -> list[Any]:
        """Close every env, also those after one that fails."""
        envs, self.envs = self.envs, []
        failures = []
        for index, env in enumerate(envs, self.indices.start):
            try:
                env.close()
            except Exception as error:
                failures.append(Failure(f"env {index}", error))
        if failures:
            raise failures[0]
        return [None] * len(envs)

    def _each(self, work: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        results: list[Any] = []
        try:
            for row in zip(self.indices, *columns, strict=False):
                results.append(work(*row))
        except Exception as error:
            raise Failure(f"env {self.indices[len(results)]}", error) from None
        return results

    def _store(self, index: int, observation: Any) -> Sequence[Any]:
        """Write the regular leaves and return the others."""
        self._latest[index] = observation
        for path, batch in self.destination.items():
            leaf = np.asarray(pick(observation, path) if path else observation)
            row = batch[index, ...]
            if leaf.shape != row.shape:
                keys = "".join(f"[{key!r}]" for key in path)
                raise ValueError(
                    f"observation{keys} has shape {leaf.shape}, but its space has {row.shape}"
                )
            row[...] = (
                leaf if leaf.dtype is row.dtype else leaf.astype(row.dtype, casting="same_kind")
            )
        irregular = self.buffers.layout.irregular
        return irregular and [detached(pick(observation, path)) for path in irregular]
