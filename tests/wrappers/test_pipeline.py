import cv2
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import TransformObservation

import framewarp as fw
from framewarp.wrappers import PipelineObservation
from tests.support.envs import (
    Counter,
    Sampler,
    Still,
    assert_same,
    camera_and_position,
    image,
    observations,
    play,
)

LINES = fw.Pipeline().noise_lines("vertical", width=1)
FLOATS = Box(-2, 0.5, (20, 30, 3), np.float32)


@pytest.mark.parametrize(
    ("space", "pipeline", "layout", "expected"),
    [
        (image(210, 160, 3), fw.presets.CROP_80, None, image(80, 80, 1)),
        (image(210, 160, 3), fw.presets.PINBALL_84, None, image(84, 84)),
        (image(20, 30), fw.Pipeline().resize((5, 3)), None, image(5, 3)),
        (image(4, 20, 30), fw.Pipeline().resize((5, 6)), "HW", image(4, 5, 6)),
        (image(4, 20, 30, 3), fw.Pipeline().grayscale(), None, image(4, 20, 30)),
        (image(3, 20, 30), fw.Pipeline().grayscale(keep_dim=True), "CHW", image(1, 20, 30)),
        (image(8, 9, 3), fw.Pipeline().channels_first().to_float(), None, Box(0, 1, (3, 8, 9))),
        (
            Box(1, 9, (8, 8), np.uint8),
            fw.Pipeline().downsample(2),
            None,
            Box(1, 9, (4, 4), np.uint8),
        ),
        (Box(1, 9, (8, 8), np.uint8), fw.Pipeline().pad(top=1), None, image(9, 8)),
        (FLOATS, fw.Pipeline().crop(1, 2, 3, 4), None, Box(-2, 0.5, (3, 4, 3))),
    ],
)
def test_runs_the_pipeline_and_derives_the_space(space, pipeline, layout, expected):
    env = PipelineObservation(Sampler(space), pipeline, layout=layout)
    assert env.observation_space == expected
    results = observations(env)
    assert_same(results, [pipeline(frame, layout=layout) for frame in observations(Sampler(space))])
    assert all(result in expected for result in results)


def test_lines_on_float_frames_widen_the_space():
    env = PipelineObservation(Sampler(FLOATS), LINES)
    assert env.observation_space == Box(-2, 1, FLOATS.shape)
    assert env.reset()[0].max() == 1


def test_channels_first_gives_the_transposed_result():
    env = PipelineObservation(Sampler(image(3, 20, 30)), fw.Pipeline().resize((7, 9)), layout="CHW")
    frame = Sampler(image(3, 20, 30)).reset(seed=0)[0].transpose(1, 2, 0)
    expected = cv2.resize(frame.copy(), (9, 7), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    assert_same(env.reset(seed=0)[0], expected)


def test_max_pool_takes_the_observation_before_in_the_same_episode():
    env = PipelineObservation(Sampler(image(20, 30, 3)), fw.Pipeline().max_pool().grayscale())
    for ours, raw in zip(play(env), play(Sampler(image(20, 30, 3))), strict=True):
        if raw[-1]["steps"] == 0:
            previous = raw[0]
        assert_same(ours[0], cv2.cvtColor(np.maximum(previous, raw[0]), cv2.COLOR_RGB2GRAY))
        previous = raw[0]


def test_max_pool_over_an_env_that_reuses_its_array():
    invert = np.arange(256, dtype=np.uint8)[::-1]
    env = PipelineObservation(Counter((2, 2)), fw.Pipeline().lookup(invert).max_pool())
    assert [frame[0, 0] for frame in observations(env, 3)] == [255, 255, 254, 253]


def test_other_keys_keep_their_values_and_their_order():
    shrink = fw.Pipeline().resize((6, 8))
    env = PipelineObservation(Sampler(camera_and_position()), shrink, key="screen")
    assert list(env.observation_space.spaces) == ["screen", "pos"]
    assert env.observation_space == camera_and_position(6, 8)
    raw = observations(Sampler(camera_and_position()))
    assert_same(observations(env), [{**x, "screen": shrink(x["screen"])} for x in raw])


def test_other_keys_are_copied():
    space = Dict(a=image(2, 2), b=image(2, 2))
    env = TransformObservation(Counter((2, 2)), lambda x: {"a": x, "b": x}, space)
    kept = observations(PipelineObservation(env, fw.Pipeline(), key="a"), 2)
    assert [x["b"][0, 0] for x in kept] == [0, 1, 2]


def black():
    return Still(np.zeros((4, 500), np.uint8))


def columns(env, seed):
    return [np.flatnonzero(frame[0]).tolist() for frame in observations(env, 6, seed)]


def test_reset_seeds_the_noise():
    env = PipelineObservation(black(), LINES)
    first = columns(env, 1)
    assert len({column for (column,) in first}) > 1
    assert columns(env, None) != first
    assert columns(env, 2) != first
    assert columns(env, 1) == first == columns(PipelineObservation(black(), LINES, seed=9), 1)


def test_the_constructors_seed_serves_until_then():
    one, same, other = (
        columns(PipelineObservation(black(), LINES, seed=seed), None) for seed in (1, 1, 2)
    )
    assert one == same != other


def test_noise_neither_draws_from_the_envs_generator_nor_repeats_it():
    env = PipelineObservation(black(), LINES)
    drawn = columns(env, 1)
    assert env.np_random.bit_generator.state == np.random.default_rng(1).bit_generator.state
    assert drawn != [[env.np_random.integers(0, 499)] for _ in drawn]


def test_two_noisy_wrappers_draw_different_lines():
    env = PipelineObservation(PipelineObservation(black(), LINES), LINES)
    assert all(len(lines) == 2 for lines in columns(env, 1))


@pytest.mark.parametrize(
    ("space", "arguments", "error", "message"),
    [
        (image(8, 8), {"pipeline": fw.grayscale}, TypeError, "must be a framewarp.Pipeline"),
        (image(8, 8), {"key": "screen"}, TypeError, r"needs a Dict .*\(8, 8\)"),
        (image(8, 8), {"layout": "WH"}, ValueError, "layout"),
        (image(8, 8), {"seed": -1}, ValueError, "seed"),
        (image(8, 8), {"seed": 0.5}, TypeError, "seed"),
        (image(8, 8), {"pipeline": fw.Pipeline().crop(4, 4, 8, 8)}, ValueError, r"\(8, 8\)"),
        (image(3, 8, 8), {}, ValueError, r"\(3, 8, 8\).*layout"),
        (camera_and_position(), {}, TypeError, "key=.*'screen'"),
        (camera_and_position(), {"key": "rgb"}, ValueError, "'rgb'.*'screen'"),
        (camera_and_position(), {"key": "pos"}, (TypeError, ValueError), r"\(3,\), float32"),
    ],
)
def test_refusals(space, arguments, error, message):
    with pytest.raises(error, match=message):
        PipelineObservation(
            Sampler(space), **{"pipeline": fw.Pipeline().resize((4, 4)), **arguments}
        )
