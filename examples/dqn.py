"""A small DQN on Pong. It needs ale-py, torch and matplotlib.

    python examples/dqn.py --steps 1000000 --output results

writes `log.txt` and `scores.png` into the output folder. Ctrl-C stops early and still plots.
"""

import argparse
import copy
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

from framewarp import FrameArray, presets
from framewarp.exploration import LinearExploration
from framewarp.wrappers import FrameStackObservation, MaxAndSkipObservation, PipelineObservation

STACK = 4
BATCH = 32
DISCOUNT = 0.99
MEMORY = 1_000_000
LEARN_EVERY = 4
COPY_TARGET_EVERY = 1_000

log = logging.getLogger("dqn")


def make_env() -> gym.Env[Any, Any]:
    gym.register_envs(ale_py)
    env = gym.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0.0)
    env = MaxAndSkipObservation(env, 4, fresh_final_frame=True, merge_info=True)
    env = PipelineObservation(env, presets.CROP_80)
    return FrameStackObservation(env, STACK)


class QNetwork(nn.Module):
    def __init__(self, actions: int):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(STACK, 32, 8, stride=4), nn.ReLU()),
            *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(64 * 6 * 6, 512), nn.ReLU()),
            nn.Linear(512, actions),
        )

    def forward(self, stacks: torch.Tensor) -> torch.Tensor:
        """The value of each action, for uint8 stacks of shape (batch, STACK, 80, 80, 1)."""
        values: torch.Tensor = self.layers(stacks.squeeze(-1) / 255)
        return values


class Memory:
    """The latest transitions. As NumPy arrays, their stacks would take 51 GB."""

    def __init__(self, stack_shape: tuple[int, ...]):
        self.stacks = FrameArray((MEMORY, *stack_shape), layout="HWC")
        self.next_stacks = FrameArray(self.stacks.shape, layout="HWC", share=self.stacks)
        self.actions = np.zeros(MEMORY, np.int64)
        self.rewards = np.zeros(MEMORY, np.float32)
        self.terminated = np.zeros(MEMORY, bool)
        self.columns = [self.stacks, self.actions, self.rewards, self.next_stacks, self.terminated]
        self.count = 0

    def add(self, *transition: Any) -> None:
        for column, value in zip(self.columns, transition, strict=True):
            column[self.count % MEMORY] = value
        self.count += 1

    def sample(self, rng: np.random.Generator) -> list[torch.Tensor]:
        rows = rng.integers(min(self.count, MEMORY), size=BATCH)
        return [torch.from_numpy(column[rows]) for column in self.columns]


def td_loss(network: QNetwork, target: QNetwork, batch: list[torch.Tensor]) -> torch.Tensor:
    stacks, actions, rewards, next_stacks, terminated = batch
    with torch.no_grad():
        goals = rewards + DISCOUNT * ~terminated * target(next_stacks).amax(1)
    values = network(stacks)[torch.arange(BATCH), actions]
    return nn.functional.smooth_l1_loss(values, goals)


def train(env: gym.Env[Any, Any], steps: int, warm_up: int, seed: int) -> Iterator[float]:
    """Yield the score of each episode as it ends."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed + 1)
    assert isinstance(env.action_space, gym.spaces.Discrete)
    network = QNetwork(int(env.action_space.n))
    target = copy.deepcopy(network)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)
    exploration = LinearExploration(env, 1.0, 0.02, steps / 10, seed=seed)

    stack, _ = env.reset(seed=seed)
    memory, score, loss = Memory(stack.shape), 0.0, float("nan")
    for step in range(1, steps + 1):
        exploration.update(max(0, step - warm_up))
        with torch.no_grad():
            action = exploration.get_action(int(network(torch.from_numpy(stack[None])).argmax()))
        next_stack, reward, terminated, truncated, _ = env.step(action)
        memory.add(stack, action, reward, next_stack, terminated)
        stack, score = next_stack, score + float(reward)

        if step > warm_up and step % LEARN_EVERY == 0:
            error = td_loss(network, target, memory.sample(rng))
            optimizer.zero_grad()
            torch.autograd.backward(error)
            optimizer.step()
            loss = error.item()
        if step % COPY_TARGET_EVERY == 0:
            target.load_state_dict(network.state_dict())
        if terminated or truncated:
            log.info(f"{step=} {score=} epsilon={exploration.epsilon:.3f} {loss=:.5f}")
            yield score
            stack, _ = env.reset()
            score = 0.0
    log.info(f"finished {steps} steps, {loss=:.5f}")


def plot(scores: list[float], path: Path) -> None:
    figure = Figure()
    axes = figure.subplots()
    axes.plot(range(1, len(scores) + 1), scores, marker=".")
    axes.set(title="DQN on Pong", xlabel="Episode", ylabel="Score")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small DQN on Pong.")
    parser.add_argument("--steps", type=int, default=1_000_000, help="agent steps in all")
    parser.add_argument("--warm-up", type=int, default=10_000, help="steps before learning starts")
    parser.add_argument("--episode-steps", type=int, help="cut each episode to this many steps")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("results"), help="folder for results")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error(f"--steps must be at least 1, got {args.steps}")

    args.output.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(
        level=logging.INFO,
        format="%(asctime)s %(message)s",
        handlers=[logging.FileHandler(args.output / "log.txt"), logging.StreamHandler()],
    )
    env = make_env()
    if args.episode_steps is not None:
        env = gym.wrappers.TimeLimit(env, args.episode_steps)
    scores: list[float] = []
    try:
        for score in train(env, args.steps, args.warm_up, args.seed):
            scores.append(score)
    finally:
        plot(scores, args.output / "scores.png")
        env.close()


if __name__ == "__main__":
    main()
