"""Past one machine: collect rollouts in Ray actors, and preprocess frames with Ray Data.

pip install "ray[data]" ale-py
python examples/ray_rollouts.py                  # starts Ray on this machine
python examples/ray_rollouts.py --address auto   # joins a cluster that has framewarp installed
"""

import argparse
import os
from typing import Any

import gymnasium as gym
import numpy as np
import ray
from numpy.typing import NDArray

import framewarp as fw
from framewarp.vector import make_atari

Batch = dict[str, NDArray[Any]]


class Collector:
    """Plays random actions in a few envs. Its episodes carry on from one rollout to the next."""

    def __init__(self, env_id: str, num_envs: int, seed: int) -> None:
        # Ray gives an actor one core, so its envs need no processes of their own.
        self.envs = make_atari(env_id, num_envs, num_workers=1, autoreset_mode="SameStep")
        self.envs.action_space.seed(seed)
        self.observations, _ = self.envs.reset(seed=seed)

    def rollout(self, steps: int) -> Batch:
        """Arrays whose first two axes are time and env."""
        rows = []
        for _ in range(steps):
            seen, actions = self.observations, self.envs.action_space.sample()
            self.observations, rewards, terminations, truncations, _ = self.envs.step(actions)
            rows.append((seen, actions, rewards, terminations, truncations))
        names = "observations", "actions", "rewards", "terminations", "truncations"
        return dict(zip(names, map(np.stack, zip(*rows, strict=True)), strict=True))


def collect_rollouts(env_id: str, num_actors: int, num_envs: int, steps: int) -> None:
    actor = ray.remote(num_cpus=1)(Collector)
    collectors = [actor.remote(env_id, num_envs, index * num_envs) for index in range(num_actors)]
    rollouts = ray.get([collector.rollout.remote(steps) for collector in collectors])
    for index, rollout in enumerate(rollouts):
        shape, reward = rollout["observations"].shape, rollout["rewards"].sum()
        print(f"actor {index}: observations {shape}, total reward {reward:g}")

    here = Collector(env_id, num_envs, seed=0).rollout(steps)
    if not all(np.array_equal(here[name], rollouts[0][name]) for name in here):
        raise SystemExit("actor 0 and this process played differently from the same seed")
    for collector in collectors:
        ray.kill(collector)  # Frees their cores for Ray Data.


def record_screens(env_id: str, count: int) -> NDArray[np.uint8]:
    """Stands in for your stored frames, which `ray.data.read_images` or the like would load."""
    with gym.make(env_id) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        return np.stack([env.step(env.action_space.sample())[0] for _ in range(count)])


def preprocess_dataset(screens: NDArray[np.uint8]) -> None:
    warp = fw.Pipeline().grayscale().resize((84, 84))

    def preprocess(batch: Batch) -> Batch:
        return {"frame": warp(batch["data"])}  # Ray pickles the Pipeline with this function.

    ray.data.DataContext.get_current().execution_options.preserve_order = True
    dataset = ray.data.from_numpy(np.array_split(screens, 4)).map_batches(preprocess, batch_size=32)
    frames = np.concatenate([batch["frame"] for batch in dataset.iter_batches()])
    print(f"Ray Data: {screens.shape} became {frames.shape}")
    if not np.array_equal(frames, warp(screens)):
        raise SystemExit("Ray Data and this process gave different frames")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--address", default="local", help="the Ray cluster to join")
    parser.add_argument("--env-id", default="ALE/Breakout-v5")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--envs-per-actor", type=int, default=2)
    parser.add_argument("--steps", type=int, default=128)
    options = parser.parse_args()

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Without a core for each actor, Ray would wait for ever.
    local = {"num_cpus": options.actors} if options.address == "local" else {}
    with ray.init(options.address, include_dashboard=False, **local):
        collect_rollouts(options.env_id, options.actors, options.envs_per_actor, options.steps)
        preprocess_dataset(record_screens(options.env_id, options.steps))


if __name__ == "__main__":
    main()
