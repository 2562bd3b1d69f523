"""A Pipeline is a value: immutable, comparable, printable and storable."""

import base64
import copy
import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given

import framewarp as fw
from framewarp._steps import rebuild
from tests.functions.arrays import noise
from tests.functions.chains import calls
from tests.support.oracles import assert_same

P = fw.Pipeline()


def test_adding_a_step_leaves_the_original_alone():
    gray = P.grayscale()
    gray.resize((7, 9))
    assert gray == fw.Pipeline().grayscale()
    assert gray(noise((20, 30, 3))).shape == (20, 30)
    with pytest.raises(AttributeError):
        gray.steps = []


def test_a_pipeline_keeps_its_own_copy_of_a_table():
    table, frame = noise(256), noise((8, 8))
    pipeline, wanted = P.lookup(table), table[frame]
    table[:] = 0
    assert_same(pipeline(frame), wanted)


def test_every_argument_and_the_order_count_for_equality():
    table = noise(256)
    different = [
        *(P, P.max_pool(), P.to_float(), P.channels_first()),
        *(P.grayscale(), P.grayscale(formula="float32"), P.grayscale(order="bgr")),
        P.grayscale(keep_dim=True),
        *(P.resize((7, 9)), P.resize((9, 7)), P.resize((7, 9), method="linear")),
        *(P.crop(*box) for box in np.eye(4, dtype=int) + 1),
        *(P.downsample(step) for step in (2, (2, 1), (1, 2))),
        *(P.pad(**{side: 1}) for side in ("top", "bottom", "left", "right", "value")),
        *(P.lookup(table), P.lookup(table[:, None]), P.lookup(np.append(table[:-1], ~table[-1]))),
        *(P.noise_lines("both"), P.noise_lines("none"), P.noise_lines("both", width=4)),
        P.noise_lines("both", color=(1, 2, 3)),
        *(P.center_crop(7), P.center_crop((7, 9)), P.random_crop(7), P.random_shift(7)),
        *(
            P.resize_shorter_side(7, **option)
            for option in ({}, {"pillow": 12}, {"method": "area"})
        ),
        *(P.resize_with_pad((7, 9), value=value) for value in (0, -0.0, 0.5, np.nan, np.inf)),
        *(P.to_float(mean=0.5), P.to_float(std=0.5), P.to_float(mean=(0.5, 0.4))),
        *(P.max_pool().grayscale(), P.grayscale().max_pool()),
    ]
    for a, b in itertools.combinations(different, 2):
        assert a != b
        assert repr(a) != repr(b) or "lookup" in repr(a)
    assert len({hash(pipeline) for pipeline in different}) == len(different)
    assert P.__eq__("Pipeline()") is NotImplemented


def test_spelling_does_not_count_for_equality():
    a = P.resize([7, 9], method="area").downsample((2, 2)).grayscale(formula="opencv")
    b = P.resize((7, np.int64(9))).downsample(2).grayscale()
    assert a == b
    assert hash(a) == hash(b)


def test_repr_reads_as_the_code_that_builds_it():
    assert repr(P) == "Pipeline()"
    assert repr(fw.presets.CLEANRL_84) == "Pipeline().max_pool().resize((84, 84)).grayscale()"
    assert len(repr(P.lookup(noise((256, 3))))) < 80


@given(calls())
def test_copies_are_equal_and_give_the_same_bytes(call):
    pipeline, stored = call.pipeline, pickle.dumps(call.pipeline)
    wanted = pipeline(*call.inputs, layout=call.layout, rng=1)
    assert pickle.dumps(pipeline) == stored, "a plan must not be stored"
    copies = [
        pickle.loads(stored),
        pickle.loads(pickle.dumps(pipeline, protocol=0)),
        copy.copy(pipeline),
        copy.deepcopy(pipeline),
        rebuild(json.loads(json.dumps(pipeline._steps()))),
    ]
    if "lookup" not in dict(call.steps):
        copies.append(eval(repr(pipeline), {"Pipeline": fw.Pipeline}))
    for other in copies:
        assert other == pipeline
        assert hash(other) == hash(pipeline)
        assert_same(other(*call.inputs, layout=call.layout, rng=1), wanted)


@pytest.mark.parametrize("name", ["sharpen", "_steps", "output_shape"])
def test_a_stored_step_that_this_release_lacks_is_named(name):
    with pytest.raises(ValueError, match=name):
        rebuild([(name, {})])


# Written by framewarp 0.1.0. Never regenerate it: users have such files.
STORED_PICKLE = """
gASVrQMAAAAAAACMEGZyYW1ld2FycC5fc3RlcHOUjAdyZWJ1aWxklJOUXZQojAZsb29rdXCUfZSMBXRhYmxllF2UKEv/S/5L
/Uv8S/tL+kv5S/hL90v2S/VL9EvzS/JL8UvwS+9L7kvtS+xL60vqS+lL6EvnS+ZL5UvkS+NL4kvhS+BL30veS91L3EvbS9pL
2UvYS9dL1kvVS9RL00vSS9FL0EvPS85LzUvMS8tLykvJS8hLx0vGS8VLxEvDS8JLwUvAS79Lvku9S7xLu0u6S7lLuEu3S7ZL
tUu0S7NLskuxS7BLr0uuS61LrEurS6pLqUuoS6dLpkulS6RLo0uiS6FLoEufS55LnUucS5tLmkuZS5hLl0uWS5VLlEuTS5JL
kUuQS49LjkuNS4xLi0uKS4lLiEuHS4ZLhUuES4NLgkuBS4BLf0t+S31LfEt7S3pLeUt4S3dLdkt1S3RLc0tyS3FLcEtvS25L
bUtsS2tLaktpS2hLZ0tmS2VLZEtjS2JLYUtgS19LXktdS1xLW0taS1lLWEtXS1ZLVUtUS1NLUktRS1BLT0tOS01LTEtLS0pL
SUtIS0dLRktFS0RLQ0tCS0FLQEs/Sz5LPUs8SztLOks5SzhLN0s2SzVLNEszSzJLMUswSy9LLkstSyxLK0sqSylLKEsnSyZL
JUskSyNLIkshSyBLH0seSx1LHEsbSxpLGUsYSxdLFksVSxRLE0sSSxFLEEsPSw5LDUsMSwtLCksJSwhLB0sGSwVLBEsDSwJL
AUsAZXOGlIwIbWF4X3Bvb2yUfZSGlIwJZ3JheXNjYWxllH2UKIwHZm9ybXVsYZSMB2Zsb2F0MzKUjAVvcmRlcpSMA2JncpSM
CGtlZXBfZGltlIh1hpSMBnJlc2l6ZZR9lCiMBHNpemWUSxRLHoaUjAZtZXRob2SUjAZsaW5lYXKUdYaUjANwYWSUfZQojAN0
b3CUSwGMBmJvdHRvbZRLAowEbGVmdJRLA4wFcmlnaHSUSwSMBXZhbHVllEsFdYaUjARjcm9wlH2UKIwDdG9wlEsBjARsZWZ0
lEsCjAZoZWlnaHSUSxKMBXdpZHRolEscdYaUjApkb3duc2FtcGxllH2UjARzdGVwlEsCSwOGlHOGlIwLbm9pc2VfbGluZXOU
fZQojARraW5klIwEYm90aJSMBXdpZHRolEsCjAVjb2xvcpRLAUsCSwOHlHWGlIwOY2hhbm5lbHNfZmlyc3SUfZSGlIwIdG9f
ZmxvYXSUfZSGlGWFlFKULg==
"""


def test_a_pickle_of_the_first_release_opens():
    wanted = (
        P.lookup(np.arange(256, dtype=np.uint8)[::-1])
        .max_pool()
        .grayscale(formula="float32", order="bgr", keep_dim=True)
        .resize((20, 30), method="linear")
        .pad(top=1, bottom=2, left=3, right=4, value=5)
        .crop(1, 2, 18, 28)
        .downsample((2, 3))
        .noise_lines("both", width=2, color=(1, 2, 3))
        .channels_first()
        .to_float()
    )
    assert pickle.loads(base64.b64decode(STORED_PICKLE)) == wanted
