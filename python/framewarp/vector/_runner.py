"""Steps envs as Gymnasium's vector envs do."""

from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from framewarp._gymnasium import require_env, started, stepped
from framewarp._pool.failure import Failure
from framewarp._pool.pickling import detached
from framewarp._pool.runner import EnvRunner
from framewarp.vector._infos import pack

_Env = Env[Any, Any]
_NEXT_STEP, _SAME_STEP = AutoresetMode.NEXT_STEP.value, AutoresetMode.SAME_STEP.value


class GymnasiumRunner(EnvRunner):
    """`step` and `reset` give pairs: packed infos, and each env's irregular leaves if any."""

    how_to_isolate = "pass isolate=True"

    def step(self, actions: Any, *args: Any) -> list[Any]:
        (autoreset,) = args
        batch, infos, irregular = self.batch, [], []
        # As memoryviews, which are quicker item by item.
        terminations, truncations = batch.terminations.data, batch.truncations.data
        # The common case gets by without calls: an emulator leaves the caches cold.
        whole = batch.observations.get(())
        form = None if whole is None else (whole.shape[1:], whole.dtype)
        try:
            for index, env, action in zip(self.indices, self.envs, actions, strict=True):
                if autoreset == _NEXT_STEP and (terminations[index] or truncations[index]):
                    observation, info = env.reset()
                    reward, ended, cut = 0.0, False, False
                else:
                    observation, reward, ended, cut, info = stepped(env.step(action))
                    if autoreset == _SAME_STEP and (ended or cut):
                        # Copied first, because the reset may reuse the env's arrays and dicts.
                        final = detached({"final_obs": observation, "final_info": info})
                        observation, info = env.reset()
                        info = {**final, **info}
                batch.rewards[index], terminations[index], truncations[index] = reward, ended, cut
                if (
                    whole is not None
                    and type(observation) is np.ndarray
                    and (observation.shape, observation.dtype) == form
                ):
                    whole[index] = self.latest[index] = observation
                elif leaves := self.store(index, observation):
                    irregular.append(leaves)
                infos.append({**info})
        except Exception as error:
            raise Failure(f"env {self.indices.start + len(infos)}", error) from None
        return [(pack(infos), irregular)]

    def reset(
        self, index: int, env: _Env, chosen: bool, seed: int | None, options: dict[str, Any] | None
    ) -> tuple[Any, Any]:
        if chosen:
            observation, info = started(env.reset(seed=seed, options=options))
            self.batch.terminations[index] = self.batch.truncations[index] = False
        elif index in self.latest:
            observation, info = self.latest[index], {}
        else:
            raise ResetNeeded("The first reset must include every env")
        return pack([{**info}]), [self.store(index, observation)]

    def call(self, _: int, env: _Env, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        found = env.get_wrapper_attr(name)
        return found(*args, **kwargs) if callable(found) else found

    def set_attr(self, _: int, env: _Env, name: str, value: Any) -> None:
        env.set_wrapper_attr(name, value)

    def _adopt(self, env: Any) -> _Env:
        # As in `SyncVectorEnv`, anything with Gymnasium's spaces may pass for an env.
        has_spaces = isinstance(getattr(env, "observation_space", None), Space)
        return env if has_spaces else require_env(env, "ParallelVectorEnv")
