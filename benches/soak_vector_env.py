"""A million env-steps, to show that no process's memory grows: python -m benches.soak_vector_env"""

import argparse
import sys
from contextlib import closing

import psutil

from framewarp.vector import make_atari

_NUM_ENVS = 8
_SAMPLES = 10
_ALLOWED_GROWTH_MIB = 1.0  # About a byte per env-step.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env-steps", type=int, default=1_000_000)
    batches = parser.parse_args().env_steps // (_SAMPLES * _NUM_ENVS)

    # Short episodes and same-step resets send irregular infos through the pipe all along.
    envs = make_atari("ALE/Breakout-v5", _NUM_ENVS, num_workers=2, autoreset_mode="SameStep")
    with closing(envs):
        caller = psutil.Process()
        processes = [caller, *caller.children(recursive=True)]
        envs.action_space.seed(0)
        envs.reset(seed=0)
        episodes, samples = 0, []
        print("env-steps  episodes  resident MiB of the caller, then of its children")
        for sample in range(1, _SAMPLES + 1):
            for _ in range(batches):
                _, _, terminations, truncations, _ = envs.step(envs.action_space.sample())
                episodes += int((terminations | truncations).sum())
            samples.append([process.memory_info().rss / 2**20 for process in processes])
            sizes = "  ".join(f"{size:.2f}" for size in samples[-1])
            print(f"{sample * batches * _NUM_ENVS:9,}  {episodes:8,}  {sizes}", flush=True)

    growth = max(last - first for first, last in zip(samples[0], samples[-1], strict=True))
    print(f"Largest growth since the first line: {growth:.2f} MiB")
    if growth > _ALLOWED_GROWTH_MIB:
        sys.exit(f"That is more than {_ALLOWED_GROWTH_MIB} MiB")


if __name__ == "__main__":
    main()
