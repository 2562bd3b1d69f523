"""The envs of one process, stepped as Gymnasium's vector envs step them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Env, Space
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from framewarp._gymnasium import require_env, started, stepped
from framewarp._pool.block import Block
from framewarp._pool.buffers import Buffers
from framewarp._pool.copying import detached
from framewarp._pool.failure import Failure
from framewarp._pool.spaces import name_leaf, pick

#: What of an env's step does not fit the buffers: its info and its irregular observation leaves.
Remainder: TypeAlias = tuple[dict[str, Any], Sequence[Any]]

_NEVER_RESET = object()


class GymnasiumBlock(Block):
    how_to_isolate = "pass isolate=True to each of the program's vector envs"

    def __init__(self, indices: range, autoreset_mode: AutoresetMode) -> None:
        super().__init__(indices)
        self._latest: dict[int, Any] = dict.fromkeys(indices, _NEVER_RESET)
        self.set_autoreset_mode(autoreset_mode)

    def set_autoreset_mode(self, mode: AutoresetMode) -> list[Any]:
        self._resets_next_step = mode is AutoresetMode.NEXT_STEP
        self._resets_same_step = mode is AutoresetMode.SAME_STEP
        return [None] * len(self.envs)

    def attach(self, buffers: Buffers) -> list[Any]:
        self._flags = buffers.terminations.data, buffers.truncations.data  # Quicker item by item.
        return super().attach(buffers)

    def reset(
        self, seeds: list[int | None], chosen: list[bool], options: dict[str, Any] | None
    ) -> list[Remainder]:
        def reset_one(index: int, env: Env[Any, Any], seed: int | None, wanted: bool) -> Remainder:
            if wanted:
                observation, info = started(env.reset(seed=seed, options=detached(options)))
                self.buffers.terminations[index] = self.buffers.truncations[index] = False
            else:
                observation, info = self._latest[index], {}
                if observation is _NEVER_RESET:
                    raise ResetNeeded("The first reset must include every env")
            return {**info}, self._store(index, observation)

        return self._each(reset_one, seeds, chosen)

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
                    observation, rewards[index], ended, cut, info = stepped(env.step(action))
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

        return self._each(call_one)

    def set_attr(self, name: str, values: Sequence[Any]) -> list[Any]:
        def set_one(index: int, env: Env[Any, Any], value: Any) -> None:
            env.set_wrapper_attr(name, detached(value))

        return self._each(set_one, values)

    def _adopt(self, env: Env[Any, Any]) -> Env[Any, Any]:
        # As in `SyncVectorEnv`, anything with Gymnasium's spaces may pass for an env.
        has_spaces = isinstance(getattr(env, "observation_space", None), Space)
        return env if has_spaces else require_env(env, "ParallelVectorEnv")

    def _store(self, index: int, observation: Any) -> Sequence[Any]:
        """Write the regular leaves and return the others."""
        self._latest[index] = observation
        for path, batch in self.destination.items():
            leaf = np.asarray(pick(observation, path) if path else observation)
            row = batch[index, ...]
            if leaf.shape != row.shape:
                raise ValueError(
                    f"{name_leaf(path)} has shape {leaf.shape}, but its space has {row.shape}"
                )
            if leaf.dtype is not row.dtype and not np.can_cast(leaf.dtype, row.dtype, "same_kind"):
                raise TypeError(
                    f"{name_leaf(path)} has dtype {leaf.dtype}, but its space has {row.dtype}"
                )
            row[...] = leaf
        irregular = self.buffers.layout.irregular
        return irregular and [detached(pick(observation, path)) for path in irregular]
