"""Every kind of object that can be pickled, in the middle of its work, and how it goes on.

`python -m tests.pickles.cases NAME` stores them in NAME.zip, with what the installed framewarp's
own copies went on to give. Run it once for a release that changes a pickle, and keep the old files.
"""

import contextlib
import hashlib
import json
import pickle
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from PIL import Image

import framewarp as fw
from framewarp import datasets, exploration, lab, sb3, vector, wrappers
from framewarp.compat import dopamine, rllib, tianshou
from tests.pickles import subclasses
from tests.pickles.toys import Game, Lab, OldGame, picture

NOISY = fw.Pipeline().max_pool().resize((9, 7)).noise_lines("both")
FUNCTIONS = {
    "crop": (1, 2, 5, 6),
    "downsample": (2,),
    "grayscale": (),
    "lookup": (np.arange(256, dtype=np.uint8)[::-1].copy(),),
    "max_pool": (picture(9),),
    "noise_lines": ("none",),
    "pad": (),
    "resize": ((7, 5),),
    "to_float": (),
}


def write_recordings():
    """The files that the stored data sets name, in the current folder."""
    for number in (1, 2):
        screens = Path("recorded/screens/pinball", str(number))
        screens.mkdir(parents=True)
        rows = ["frame,reward,score,terminal,action"]
        for row in range(6):
            Image.fromarray(picture(number * row, (210, 160, 3))).save(screens / f"{row}.png")
            rows.append(f"{row},{number},{number * row},{row == 5:d},{row}")
        Path("recorded/trajectories/pinball").mkdir(parents=True, exist_ok=True)
        Path(f"recorded/trajectories/pinball/{number}.txt").write_text("\n".join(rows))
    datasets.prepare("recorded", "pinball", "prepared")
    observations = np.stack([picture(time, (84, 84, 4)) for time in range(103)]) / np.float32(256)
    np.savez("rollout.npz", observations=observations)


def play(env, steps):
    results = []
    for step in range(steps):
        action = np.full(env.action_space.shape, step % 3, env.action_space.dtype)
        results.append(env.step(action if action.ndim else int(action)))
        if not isinstance(env, VectorEnv) and any(results[-1][2:4]):
            results.append(env.reset())
    return results


def started(env, steps=3):
    env.reset(seed=0)
    play(env, steps)
    return env


def pong(ends_after=None, **options):
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    options.update(frameskip=1, repeat_action_probability=0.0, max_episode_steps=ends_after)
    return gym.make("ALE/Pong-v5", **options)


def batch(mode=AutoresetMode.SAME_STEP, **options):
    return SyncVectorEnv(
        [partial(Game, length, **options) for length in (5, 7)], autoreset_mode=mode
    )


def with_queue():
    env = started(wrappers.FrameStackObservation(Game(), 3))
    env.obs_queue.rotate()
    return env


def used(schedule):
    schedule.update(4)
    return schedule


def seen(encoder):
    encoder(picture(1))
    return encoder


def assigned(env, **attributes):
    for name, value in attributes.items():
        setattr(env, name, value)
    return env


def dopamine_started(env, steps=3):
    env.reset()
    for step in range(steps):
        env.step(step % 3)
    return env


def exposed(env):
    env.screen_buffer[0][:4] = 255
    return env


def atari_factory(**options):
    options.update(noop_max=0, env_kwargs={"repeat_action_probability": 0.0})
    return vector.make_atari("ALE/Pong-v5", 1, **options).env_fns[0]


def preprocessing(env, **options):
    return wrappers.AtariPreprocessing(env, 0, screen_size=(7, 9), **options)


# With the last number, an episode ends on the first step after loading, so that stale frames show.
ENVS = {
    "AtariPreprocessing": lambda: started(preprocessing(Game(is_ale=True), clip_reward=True)),
    "AtariPreprocessing, ends on frame 2": lambda: started(preprocessing(Game(14, is_ale=True))),
    "AtariPreprocessing, ends on frame 4": lambda: started(preprocessing(Game(16, is_ale=True))),
    "AtariPreprocessing, not ALE": lambda: started(preprocessing(Game(13), grayscale_obs=False)),
    "AtariPreprocessing, fresh": lambda: started(
        preprocessing(Game(10), frame_skip=3, fresh_final_frame=True, scale_obs=True)
    ),
    "AtariPreprocessing, lives": lambda: started(
        preprocessing(Game(is_ale=True), terminal_on_life_loss=True, grayscale_newaxis=True), 4
    ),
    "AtariPreprocessing, not reset": lambda: preprocessing(Game(is_ale=True)),
    "MaxAndSkipObservation": lambda: started(wrappers.MaxAndSkipObservation(Game(15))),
    "MaxAndSkipObservation, fresh": lambda: started(
        wrappers.MaxAndSkipObservation(Game(10), 3, fresh_final_frame=True, merge_info=True)
    ),
    "FrameStackObservation": lambda: started(wrappers.FrameStackObservation(Game(), 4), 6),
    "FrameStackObservation, Dict": lambda: started(
        wrappers.FrameStackObservation(Game(8, is_dict=True), 3, padding_type="zero")
    ),
    "FrameStackObservation, queue": with_queue,
    "GrayscaleObservation": lambda: started(wrappers.GrayscaleObservation(Game(), True)),
    "ResizeObservation": lambda: started(wrappers.ResizeObservation(Game(), (9, 7))),
    "PipelineObservation": lambda: started(
        wrappers.PipelineObservation(Game(8, is_dict=True), NOISY, key="screen")
    ),
    "RecordFrames": lambda: started(wrappers.RecordFrames(Game(8), "episodes")),
    "vector FrameStackObservation": lambda: started(
        wrappers.vector.FrameStackObservation(batch(), 4), 6
    ),
    "vector FrameStackObservation, Dict": lambda: started(
        wrappers.vector.FrameStackObservation(
            batch(AutoresetMode.NEXT_STEP, is_dict=True), 3, padding_type="zero"
        ),
        5,
    ),
    "vector GrayscaleObservation": lambda: started(wrappers.vector.GrayscaleObservation(batch())),
    "vector ResizeObservation": lambda: started(wrappers.vector.ResizeObservation(batch(), (9, 7))),
    "vector PipelineObservation": lambda: started(
        wrappers.vector.PipelineObservation(batch(), NOISY)
    ),
    "ParallelVectorEnv": lambda: started(
        vector.ParallelVectorEnv([partial(Game, 7), partial(Game, 9)], num_workers=1), 7
    ),
    "AtariWrapper": lambda: started(
        sb3.AtariWrapper(Game(is_ale=True), 3, 2, 9, action_repeat_probability=0.5)
    ),
    "ClipRewardEnv": lambda: started(sb3.ClipRewardEnv(Game())),
    "EpisodicLifeEnv": lambda: started(sb3.EpisodicLifeEnv(Game(is_ale=True)), 15),
    "FireResetEnv": lambda: started(sb3.FireResetEnv(Game(9))),
    "MaxAndSkipEnv": lambda: started(sb3.MaxAndSkipEnv(Game(13))),
    "NoopResetEnv": lambda: started(sb3.NoopResetEnv(Game(12), 5)),
    "StickyActionEnv": lambda: started(sb3.StickyActionEnv(Game(), 0.7), 6),
    "WarpFrame": lambda: started(sb3.WarpFrame(Game(), 7, 9)),
    "LabEnv": lambda: started(lab.LabEnv(Lab(), max_steps=8)),
    "HarlowObservation": lambda: started(
        lab.HarlowObservation(Game(), num_objects=20, margins=(2, 2))
    ),
    "Pong, stacked": lambda: started(
        wrappers.FrameStackObservation(wrappers.AtariPreprocessing(pong(84), 0), 4), 20
    ),
    "Pong, skipped": lambda: started(wrappers.MaxAndSkipObservation(pong(83)), 20),
    "Pong, AtariWrapper": lambda: started(sb3.AtariWrapper(pong(90), 0), 20),
    "AtariPreprocessing, assigned": lambda: assigned(
        started(preprocessing(Game(13, is_ale=True))),
        **{"screen_size": (5, 6), "scale_obs": True, "clip_reward": True, "frame_skip": 3},
    ),
    "AtariPreprocessing, subclass": lambda: started(subclasses.Masked(Game(13, is_ale=True), 4)),
    "MaxAndSkipEnv, subclass": lambda: started(subclasses.Echo(Game(13))),
    "FrameStackObservation, subclass": lambda: started(subclasses.Dimmed(Game(8))),
    "FrameStackObservation, key and axis": lambda: started(
        wrappers.FrameStackObservation(Game(8, is_dict=True), 3, axis=-1, key="screen")
    ),
    "FrameStackObservation, own padding": lambda: started(
        wrappers.FrameStackObservation(Game(8), 3, padding_type=picture(50), axis=0)
    ),
    "FrameStackObservation, assigned": lambda: assigned(
        started(wrappers.FrameStackObservation(Game(8), 4)), stack_size=2
    ),
    "ResizeObservation, assigned": lambda: assigned(
        started(wrappers.ResizeObservation(Game(), (9, 7))), cv2_shape=(4, 5)
    ),
    "ResizeObservation, own func": lambda: assigned(
        started(wrappers.ResizeObservation(Game(), (9, 7))), func=fw.Pipeline().crop(1, 1, 9, 7)
    ),
    "WarpFrame, assigned": lambda: assigned(started(sb3.WarpFrame(Game(), 7, 9)), width=5),
    "PipelineObservation, twice": lambda: started(
        wrappers.PipelineObservation(wrappers.PipelineObservation(Game(8), NOISY), NOISY)
    ),
    "vector FrameStackObservation, key and axis": lambda: started(
        wrappers.vector.FrameStackObservation(
            batch(is_dict=True), 3, padding_type=picture(50), axis=-1, key="screen"
        )
    ),
    "vector PipelineObservation, key": lambda: started(
        wrappers.vector.PipelineObservation(
            batch(AutoresetMode.NEXT_STEP, is_dict=True), NOISY, key="screen"
        ),
        5,
    ),
    "RLlib, new": lambda: started(
        rllib.wrap_atari_for_new_api_stack(Game(400, is_ale=True), 8, framestack=3)
    ),
    "RLlib, new, RGB": lambda: started(
        rllib.wrap_atari_for_new_api_stack(Game(400, is_ale=True), 8, 2, grayscale=False)
    ),
    "RLlib, old": lambda: started(rllib.wrap_deepmind(Game(60, is_ale=True), 9), 40),
    "Tianshou": lambda: started(tianshou.wrap_deepmind(Game(61, is_ale=True), scale=True)),
    "Tianshou, unwarped": lambda: started(
        tianshou.wrap_deepmind(Game(61, is_ale=True), frame_stack=0, warp_frame=False)
    ),
    "Pong, RLlib, new": lambda: started(rllib.wrap_atari_for_new_api_stack(pong(150)), 9),
    "Pong, RLlib, old": lambda: started(rllib.wrap_deepmind(pong(), 9, noframeskip=True), 9),
}
OTHERS = {
    "Pipelines": lambda: [
        *(getattr(fw.presets, name) for name in ("CLEANRL_84", "CROP_80", "PINBALL_84", "SB3_84")),
        NOISY.lookup(*FUNCTIONS["lookup"]).channels_first().to_float(),
    ],
    "functions": lambda: {name: getattr(fw, name) for name in FUNCTIONS},
    "spec": lambda: (
        wrappers.PipelineObservation(
            wrappers.FrameStackObservation(wrappers.AtariPreprocessing(pong(), 0), 2),
            NOISY,
            layout="HW",
        ).spec
    ),
    "spec of AtariWrapper": lambda: sb3.AtariWrapper(pong(), 0).spec,
    "spec of RLlib, new": lambda: rllib.wrap_atari_for_new_api_stack(pong(), framestack=2).spec,
    "spec of RLlib, old": lambda: rllib.wrap_deepmind(pong(), noframeskip=True).spec,
    "spec of Tianshou": lambda: tianshou.wrap_deepmind(pong(), scale=True).spec,
    "spec of make_atari": lambda: atari_factory(episode_statistics=True, fire_reset=True)().spec,
    "an env of make_atari": lambda: atari_factory(episode_statistics=True, episodic_life=True)(),
    "a factory of make_atari": atari_factory,
    "a factory of make_atari, with options": lambda: atari_factory(
        episodic_life=True, fire_reset=True, clip_reward=True
    ),
    "Dopamine": lambda: dopamine_started(dopamine.AtariPreprocessing(Game(13, is_ale=True))),
    "Dopamine, exposed": lambda: exposed(OTHERS["Dopamine"]()),
    "Dopamine, subclass": lambda: dopamine_started(subclasses.Fetching(Game(15, is_ale=True))),
    "Dopamine, old Gym": lambda: dopamine_started(
        dopamine.AtariPreprocessing(OldGame(), screen_size=9, use_legacy_gym=True)
    ),
    "Pillow's Pipelines": lambda: [
        fw.presets.DREAMER_96,
        fw.Pipeline().max_pool().resize((96, 96), method="pillow_bilinear"),
    ],
    "HarlowEncoder": lambda: seen(lab.HarlowEncoder(3, margins=(2, 2))),
    "LinearSchedule": lambda: used(exploration.LinearSchedule(1.0, 0.1, 10)),
    "LinearExploration": lambda: used(exploration.LinearExploration(Game(), 1.0, 0.1, 10, seed=0)),
    "GrandChallenge": lambda: datasets.GrandChallenge(
        "recorded", "pinball", stack_size=2, pipeline=fw.presets.SB3_84
    ),
    "GrandChallenge, prepared": lambda: datasets.GrandChallenge("prepared", "pinball"),
    "RolloutFrames": lambda: datasets.RolloutFrames(["rollout.npz"], noise="both", seed=0),
    "RolloutPairs": lambda: datasets.RolloutPairs(["rollout.npz"], count=4, seed=0),
    "for_torch": lambda: datasets.for_torch(OTHERS["RolloutPairs"]()),
    "CorruptFileError": lambda: sys.modules["framewarp.datasets._npz"].CorruptFileError("torn"),
}


def go_on(name, thing):
    """What `thing` gives from here on."""
    if name.startswith("Dopamine"):
        return [*(thing.step(step % 3) for step in range(5)), thing.reset(), thing.step(0)]
    if name == "Pillow's Pipelines":
        return [one(picture(1, (250, 160, 3)), picture(2, (250, 160, 3))) for one in thing]
    if name in ("AtariPreprocessing, not reset", "an env of make_atari"):
        thing.reset(seed=0)
    elif name.startswith("a factory of make_atari"):
        thing = started(thing())
    elif isinstance(thing, EnvSpec):
        thing = started(gym.make(thing))
    if isinstance(thing, gym.Env | VectorEnv):
        results = play(thing, 12)
        if name == "RecordFrames":
            results += [np.load(path) for path in sorted(Path("episodes").glob("*.npy"))]
        if name == "RLlib, old":
            results += thing.get_wrapper_attr("next_episode_results")()
        if isinstance(thing, wrappers.AtariPreprocessing):
            results += [thing.episode_reward, thing.clip_reward, thing.lives, thing.obs_buffer[0]]
        return results
    if name == "Pipelines":
        frames = picture(1, (210, 160, 3)), picture(2, (210, 160, 3))
        return [one(*frames[: 1 + ("max_pool" in repr(one))], rng=0) for one in thing]
    if name == "functions":
        return [function(picture(1), *FUNCTIONS[key]) for key, function in thing.items()]
    if name == "HarlowEncoder":
        return [thing(picture(2)), thing(picture(1))]
    if name.startswith("Linear"):
        draws = [int(thing.get_action(9)) for _ in range(9)] if "Exploration" in name else []
        return [thing.epsilon, thing.nsteps, draws]
    return thing.args if isinstance(thing, Exception) else list(thing)


def digest(results):
    def plain(value):
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        return value.tolist()

    return hashlib.sha256(json.dumps(results, default=plain, sort_keys=True).encode()).hexdigest()


def store(path):
    digests = {}
    with (
        zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive,
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        write_recordings()
        for name, make in (ENVS | OTHERS).items():
            with mock.patch.object(Path, "absolute", lambda path: path):  # To open them anywhere.
                stored = pickle.dumps(make(), protocol=4)
            archive.writestr(f"{name}.pickle", stored)
            digests[name] = digest(go_on(name, pickle.loads(stored)))
        archive.writestr("digests.json", json.dumps(digests, indent=0))


if __name__ == "__main__":
    store(Path(__file__).with_name(f"{sys.argv[1]}.zip"))
