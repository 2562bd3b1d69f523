"""Input for the benchmarks of functions: real screens, noise, and the worst case for area."""

import os
import tempfile

import ale_py
import gymnasium as gym
import numpy as np

from benches.versus import Frame

ATARI_210 = ("Pong", "Breakout", "MsPacman", "SpaceInvaders")
ATARI_250 = ("Adventure", "AirRaid", "Pacman", "KingKong")


def played(game: str, count: int, steps_between: int = 50) -> list[Frame]:
    """RGB screens from random play. A game that ends is restarted, so each was really played."""
    gym.register_envs(ale_py)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    screens = []
    with gym.make(f"ALE/{game}-v5") as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(count):
            for _ in range(steps_between):
                screen, _, terminated, truncated, _ = env.step(env.action_space.sample())
                if terminated or truncated:
                    env.reset()
            screens.append(screen)
    return screens


def atari(games: tuple[str, ...]) -> list[Frame]:
    """One RGB screen of each game, after some random play."""
    return [played(game, 1, 100)[0] for game in games]


def doom() -> list[Frame]:
    """Four 240x320 RGB screens of ViZDoom, turning on the spot."""
    import vizdoom

    game = vizdoom.DoomGame()
    game.load_config(os.path.join(vizdoom.scenarios_path, "defend_the_center.cfg"))
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_320X240)
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_window_visible(False)
    game.set_seed(0)
    home, screens = os.getcwd(), []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # The engine leaves its settings in the current folder.
        try:
            game.init()
            for _ in range(4):
                game.make_action([1, 0, 0], 20)
                screens.append(game.get_state().screen_buffer.copy())
        finally:
            game.close()
            os.chdir(home)
    return screens


def noise(*shape: int, seed: int = 0) -> Frame:
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def all_ties() -> Frame:
    """A 210x160 frame, no two rows alike, whose every 84x84 area mean is an exact tie."""
    # In 21sts of a pixel an output column is 40 wide, so a tie is a sum of 20, modulo 40.
    coverage = np.eye(160, dtype=int).repeat(21, axis=0).reshape(84, 40, 160).sum(axis=1)
    rng, row, column = np.random.default_rng(0), np.zeros(160, int), 0
    while column < 84:
        fresh = (coverage[column] > 0) & ~coverage[:column].any(axis=0)
        for _ in range(400):
            row[fresh] = rng.integers(0, 56, fresh.sum())
            if coverage[column] @ row % 40 == 20:
                column += 1
                break
        else:
            column = max(0, column - 3)  # A dead end: choose the earlier pixels again.
    # A mean is a sum over 200, so adding 200 to a pixel moves it by a whole number.
    return (row + 200 * rng.integers(0, 2, (210, 160))).astype(np.uint8)
