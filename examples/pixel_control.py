"""Control from MuJoCo's pixels, in the manner of DrQ-v2. It needs gymnasium[mujoco] and torch.

    python examples/pixel_control.py --steps 100000 --output results

Run it again with the same output folder, and it goes on from its last checkpoint. Without a
display, set MUJOCO_GL=egl.
"""

import argparse
import copy
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import torch._dynamo  # Adam loads it, which crashes once Mesa's software renderer is running.
from torch import nn

import framewarp as fw
from framewarp.wrappers import FrameStackObservation, PipelineObservation

STACK = (3, 3, 84, 84)
MEMORY = 1_000_000
N_STEPS = 3
DISCOUNT = 0.99
NOISE = 0.2
CHECKPOINT_EVERY = 10_000
SHIFT = fw.Pipeline().random_shift(4)


def make_env(name: str) -> gym.Env[Any, Any]:
    env = gym.make(name, render_mode="rgb_array", height=84, width=84)
    env = gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
    env = gym.wrappers.AddRenderObservation(gym.wrappers.RecordEpisodeStatistics(env))
    env = PipelineObservation(env, fw.Pipeline().channels_first())
    return FrameStackObservation(env, STACK[0])


class Memory:
    """The latest n-step transitions. As NumPy arrays, their stacks would take 127 GB."""

    def __init__(self, actions: int):
        # A stack's frames count as channels, so that all of them get the same shift.
        now = fw.FrameArray((MEMORY, STACK[0] * STACK[1], *STACK[2:]), layout="CHW")
        self.frames = {"now": now, "later": fw.FrameArray(now.shape, layout="CHW", share=now)}
        self.rest = torch.zeros(MEMORY, actions + 2)  # The action, the return and the discount.
        self.count = 0
        self.recent: deque[Any] = deque()

    def add(
        self, stack: Any, action: Any, reward: float, later: Any, ended: bool, cut: bool
    ) -> None:
        self.recent.append((stack, action, reward))
        while len(self.recent) >= (1 if ended or cut else N_STEPS):
            gain = sum(DISCOUNT**age * step[2] for age, step in enumerate(self.recent))
            discount = 0 if ended else DISCOUNT ** len(self.recent)
            now, action, _ = self.recent.popleft()
            row = self.count % MEMORY
            self.frames["now"][row] = np.concatenate(now)
            self.frames["later"][row] = np.concatenate(later)
            self.rest[row] = torch.tensor([*action, gain, discount])
            self.count += 1

    def sample(self, size: int, rng: np.random.Generator) -> list[torch.Tensor]:
        rows = rng.integers(min(self.count, MEMORY), size=size)
        stacks = (frames.get(rows, pipeline=SHIFT, rng=rng) for frames in self.frames.values())
        return [*map(torch.from_numpy, stacks), self.rest[rows]]


def head(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs))


class Agent(nn.Module):
    def __init__(self, actions: int):
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv2d(STACK[0] * STACK[1], 32, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3, stride=2), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(32 * 20 * 20, 50), nn.LayerNorm(50), nn.Tanh()),
        )
        self.actor = nn.Sequential(head(50, actions), nn.Tanh())
        self.critics = nn.ModuleList(head(50 + actions, 1) for _ in range(2))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)

    def act(self, features: torch.Tensor) -> torch.Tensor:
        action = self.actor(features)
        return (action + NOISE * torch.randn_like(action)).clamp(-1, 1)

    def learn(self, optimizer: torch.optim.Optimizer, batch: list[torch.Tensor]) -> None:
        def values(critics: nn.ModuleList, *inputs: torch.Tensor) -> torch.Tensor:
            return torch.cat([critic(torch.cat(inputs, 1)) for critic in critics], 1)

        now, later, rest = batch
        features = self.encoder(now / 255)
        with torch.no_grad():
            ahead = self.encoder(later / 255)
            goals = rest[:, -2] + rest[:, -1] * values(self.targets, ahead, self.act(ahead)).amin(1)
        errors = values(self.critics, features, rest[:, :-2]) - goals[:, None]
        worth = values(self.critics, features.detach(), self.actor(features.detach())).amin(1)
        optimizer.zero_grad()
        errors.square().mean().backward()
        (-worth.mean()).backward(inputs=list(self.actor.parameters()))
        optimizer.step()
        for target, critic in zip(
            self.targets.parameters(), self.critics.parameters(), strict=True
        ):
            target.lerp_(critic.detach(), 0.01)


def save(folder: Path, step: int, memory: Memory, *parts: Any) -> None:
    """The last checkpoint stays whole until `state.pt`, which names its frames, is replaced."""
    fw.save(frames := folder / f"frames-{step}.fw", **memory.frames)
    state = step, memory.count, memory.rest, [part.state_dict() for part in parts]
    torch.save(state, folder / "state.new")
    (folder / "state.new").replace(folder / "state.pt")
    for older in set(folder.glob("frames-*.fw")) - {frames}:
        older.unlink()


def load(folder: Path, memory: Memory, *parts: Any) -> int:
    step, memory.count, memory.rest, states = torch.load(folder / "state.pt")
    memory.frames = fw.load(folder / f"frames-{step}.fw")
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    print(f"going on from step {step}, with {memory.count} transitions")
    return int(step)


def train(env: gym.Env[Any, Any], steps: int, warm_up: int, batch_size: int, folder: Path) -> None:
    actions = len(env.action_space.sample())
    memory, agent, rng = Memory(actions), Agent(actions), np.random.default_rng()
    optimizer = torch.optim.Adam(agent.parameters(), lr=1e-4)
    done = load(folder, memory, agent, optimizer) if (folder / "state.pt").exists() else 0
    stack, _ = env.reset()
    batch = None
    with ThreadPoolExecutor(1) as prefetcher:
        for step in range(done + 1, steps + 1):
            with torch.no_grad():
                features = agent.encoder(torch.from_numpy(np.concatenate(stack))[None] / 255)
                action = agent.act(features)[0].numpy() if batch else env.action_space.sample()
            later, reward, ended, cut, info = env.step(action)
            memory.add(stack, action, float(reward), later, ended, cut)
            stack = later
            if ended or cut:
                print(f"{step=} score={info['episode']['r']:.1f}")
                stack, _ = env.reset()
            if memory.count >= warm_up:
                # Reads release the GIL, so the next batch is decoded while the agent learns.
                coming = prefetcher.submit(memory.sample, batch_size, rng)
                if batch:
                    agent.learn(optimizer, batch)
                batch = coming.result()
            if step % CHECKPOINT_EVERY == 0 or step == steps:
                save(folder, step, memory, agent, optimizer)


def main() -> None:
    parser = argparse.ArgumentParser(description="Learn a MuJoCo task from its pixels.")
    parser.add_argument("--env", default="InvertedPendulum-v5")
    parser.add_argument("--steps", type=int, default=100_000, help="agent steps in all")
    parser.add_argument("--warm-up", type=int, default=2_000, help="transitions before learning")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--output", type=Path, default=Path("results"), help="for the checkpoint")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    with make_env(args.env) as env:
        train(env, args.steps, max(args.warm_up, 1), args.batch, args.output)


if __name__ == "__main__":
    main()
