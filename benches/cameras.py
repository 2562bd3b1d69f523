"""Large RGB frames of real scenes, rendered at each size and cached in build/cameras."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np

from benches.versus import Frame

_CACHE = Path(__file__).parents[1] / "build" / "cameras"
_FRAMES_PER_SCENE = 2
_STEPS_BETWEEN = 15
#: ViZDoom has no square screens, so these are cut from the next size up.
_DOOM_SCREENS = {(256, 256): (256, 320), (512, 512): (576, 1024)}


def _mujoco(name: str) -> Callable[[int, int], Iterator[Frame]]:
    def render(height: int, width: int) -> Iterator[Frame]:
        os.environ.setdefault("MUJOCO_GL", "egl")
        with gym.make(name, render_mode="rgb_array", height=height, width=width) as env:
            env.reset(seed=0)
            env.action_space.seed(0)
            for _ in range(_FRAMES_PER_SCENE):
                for _ in range(_STEPS_BETWEEN):
                    env.step(env.action_space.sample())
                yield np.array(env.render())

    return render


def _doom(height: int, width: int) -> Iterator[Frame]:
    import vizdoom

    rows, columns = _DOOM_SCREENS.get((height, width), (height, width))
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path, "defend_the_center.cfg")))
    game.set_doom_config_path(str(_CACHE / "vizdoom.ini"))
    game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{columns}X{rows}"))
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_window_visible(False)
    game.set_seed(0)
    game.init()
    try:
        for _ in range(_FRAMES_PER_SCENE):
            game.make_action([1, 0, 0], _STEPS_BETWEEN)
            yield np.array(game.get_state().screen_buffer[:height, :width])
    finally:
        game.close()


SCENES = {"Ant": _mujoco("Ant-v5"), "Pusher": _mujoco("Pusher-v5"), "ViZDoom": _doom}


def frames(scene: str, height: int, width: int) -> list[Frame]:
    path = _CACHE / f"{scene}-{height}x{width}.npy"
    if not path.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, list(SCENES[scene](height, width)))
    return list(np.load(path))
