"""Whole seeded runs of Stable-Baselines3's PPO and DQN: as it comes, and with our imports."""

import hashlib
import json
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from benches.harness import Table

_STEPS = 3072
_GAME = "BreakoutNoFrameskip-v4"
_THEIRS, _OURS, _WITH_WORKERS = "Stable-Baselines3", "framewarp", "framewarp with 2 workers"
_SIDES = {"PPO": (_THEIRS, _OURS, _WITH_WORKERS), "DQN": (_THEIRS, _OURS)}
_PARTS = ("envs", "buffer", "outside", "learner", "whole")


def tables() -> Iterator[Table]:
    table = Table(
        "Whole training runs",
        f"{_STEPS:,} seeded steps of Breakout with `CnnPolicy` on the CPU. PPO has 8 envs and the "
        "RL Zoo's batches; DQN has one env and a buffer of 100,000. Only imports differ: "
        "`make_atari_env`, `VecFrameStack` and, for DQN, `ReplayBuffer`. Each run is a process, "
        "the sides take turns, and a figure is the mean of two runs. The envs' time includes "
        "resets. Memory is the caller's peak, most of it PyTorch's. On a CPU the learner takes "
        "most of a run, and framewarp does not touch it. With a GPU, what you wait for is the "
        "time outside the learner.",
        ["Run", "Envs", "Buffer", "Outside the learner", "Learner", "Whole", "Memory", "Weights"],
    )
    for algorithm, sides in _SIDES.items():
        runs = defaultdict(list)
        for side in (*sides, *reversed(sides)):
            output = subprocess.check_output([sys.executable, "-m", __name__, algorithm, side])
            runs[side].append(json.loads(output))
        weights = {run["weights"] for side in sides for run in runs[side]}
        for side in sides:
            means = {k: statistics.mean(run[k] for run in runs[side]) for k in (*_PARTS, "memory")}
            cells = [*(f"{means[part]:.2f} s" for part in _PARTS), f"{means['memory']:.0f} MB"]
            verdict = "equal" if len(weights) == 1 else "DIFFER"
            table.rows.append([f"{algorithm}, {side}", *cells, verdict])
    yield table


def _model(algorithm: str, side: str) -> Any:
    import ale_py
    from stable_baselines3 import DQN, PPO

    if side != _THEIRS:
        from framewarp.sb3 import buffers, env_util, vec_env
    else:
        from stable_baselines3.common import buffers, env_util, vec_env

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    count, workers = 8 if algorithm == "PPO" else 1, {"num_workers": 2}
    envs = env_util.make_atari_env(
        _GAME, count, seed=0, vec_env_kwargs=workers if side == _WITH_WORKERS else None
    )
    common = {"env": vec_env.VecFrameStack(envs, 4), "seed": 0, "device": "cpu"}
    if algorithm == "PPO":
        return PPO("CnnPolicy", n_steps=128, batch_size=256, n_epochs=4, **common)
    return DQN("CnnPolicy", buffer_size=100_000, replay_buffer_class=buffers.ReplayBuffer, **common)


def _train(algorithm: str, side: str) -> dict[str, Any]:
    model = _model(algorithm, side)
    model.env.reset()  # This one loads the ROMs.
    spent: dict[str, Any] = defaultdict(float)

    def timed(part: str, call: Any, *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = call(*args, **kwargs)
        spent[part] += time.perf_counter() - start
        return result

    def charge(part: str, owner: Any, *names: str) -> None:
        for name in names:
            setattr(owner, name, partial(timed, part, getattr(owner, name)))

    charge("envs", model.env, "step", "reset")
    if algorithm == "PPO":
        charge("buffer", model.rollout_buffer, "add", "reset", "_get_samples", "swap_and_flatten")
    else:
        charge("buffer", model.replay_buffer, "add", "sample")
    charge("whole", model, "learn")
    model.learn(_STEPS)
    model.env.close()

    spent["outside"] = spent["envs"] + spent["buffer"]
    spent["learner"] = spent["whole"] - spent["outside"]
    spent["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    weights = b"".join(value.numpy().tobytes() for value in model.policy.state_dict().values())
    return {**spent, "weights": hashlib.sha256(weights).hexdigest()}


if __name__ == "__main__":
    print(json.dumps(_train(*sys.argv[1:])))
