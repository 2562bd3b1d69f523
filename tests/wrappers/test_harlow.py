import numpy as np
import pytest

from framewarp.lab import HarlowEncoder, HarlowObservation
from tests.support.envs import Counter, Sampler, image


def scene(left, right):
    frame = np.zeros((80, 80, 3), np.uint8)
    frame[30:50, 18:40], frame[30:50, 40:62] = left, right
    return frame


def numbers(code):
    assert code.dtype == np.float32
    assert code.sum(axis=1).tolist() == [1, 1]
    return code.argmax(axis=1).tolist()


def test_each_side_numbers_objects_as_it_first_sees_them():
    encoder = HarlowEncoder(3)
    pairs = [(10, 20), (20, 10), (10, 10), (30, 20)]
    assert [numbers(encoder(scene(*pair))) for pair in pairs] == [[0, 0], [1, 1], [0, 1], [2, 0]]


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [
        *[(pixel, [0, 0]) for pixel in [(29, 30), (50, 30), (40, 17), (40, 62)]],
        *[(pixel, [1, 0]) for pixel in [(30, 18), (49, 39)]],
        *[(pixel, [0, 1]) for pixel in [(30, 40), (49, 61)]],
    ],
)
def test_one_level_of_one_pixel_counts_exactly_inside_the_margins(pixel, expected):
    encoder, frame = HarlowEncoder(), scene(254, 254)
    encoder(frame)
    frame[(*pixel, 2)] += 1
    assert numbers(encoder(frame)) == expected


def test_equal_brightness_is_one_identity():
    encoder = HarlowEncoder(margins=(0, 0))
    red, green = np.zeros((2, 7154, 2, 3), np.uint8)
    red[:, :, 0], green[:2125, :, 1] = 1, 1
    assert numbers(encoder(red)) == numbers(encoder(green)) == [0, 0]
    assert numbers(encoder(green[..., [0, 2, 1]])) == [1, 1]


def test_nothing_is_seen_while_not_choosing():
    encoder = HarlowEncoder()
    assert encoder(scene(1, 2), choosing=False).tolist() == [[0, 0], [0, 0]]
    assert numbers(encoder(scene(3, 4))) == [0, 0]


def test_one_object_too_many_is_refused_and_changes_nothing():
    encoder = HarlowEncoder()
    encoder(scene(1, 1))
    encoder(scene(1, 2))
    with pytest.raises(ValueError, match=r"right half.*num_objects=2"):
        encoder(scene(5, 3))
    assert numbers(encoder(scene(6, 1))) == [1, 0]


def test_state_is_per_instance_and_reset_clears_it():
    encoder = HarlowEncoder()
    encoder(scene(1, 1))
    assert numbers(HarlowEncoder()(scene(2, 2))) == [0, 0]
    encoder.reset()
    assert numbers(encoder(scene(2, 2))) == [0, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: HarlowEncoder(0), ValueError, "num_objects"),
        (lambda: HarlowEncoder(2.0), TypeError, "num_objects"),
        (lambda: HarlowEncoder(margins=3), TypeError, "margins"),
        (lambda: HarlowEncoder(margins=(3, -1)), ValueError, "margins"),
        (lambda: HarlowEncoder()(scene(1, 1) / 255), TypeError, "float64"),
        (lambda: HarlowEncoder()(scene(1, 1).T), ValueError, r"\(3, 80, 80\)"),
        (lambda: HarlowEncoder()(scene(1, 1)[:60]), ValueError, "margins"),
        (lambda: HarlowObservation(Sampler(image(80, 37, 3))), ValueError, r"Box.*margins"),
        (lambda: HarlowObservation(Counter((80, 80, 3)), choosing=True), TypeError, "choosing"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("forget", "expected"), [(False, [1, 1]), (True, [0, 0])])
def test_the_wrapper_encodes_choices_and_remembers_unless_told_to_forget(forget, expected):
    env = HarlowObservation(Counter((80, 80, 3)), choosing=lambda a: a == 1, forget=forget)
    assert env.observation_space.shape == (2, 2)
    assert not env.reset()[0].any()
    assert not env.step(0)[0].any()
    assert numbers(env.step(1)[0]) == [0, 0]
    assert not env.reset()[0].any()
    assert numbers(env.step(1)[0]) == expected
