"""Real graphics contexts, which do not survive a fork."""

import sys

import pytest

from tests.support.processes import run_python


@pytest.mark.torch  # MuJoCo is installed with it.
@pytest.mark.skipif(sys.platform != "linux", reason="renders through EGL")
def test_a_training_set_then_an_evaluation_set_then_the_next_run():
    script = """
        import gymnasium as gym, numpy as np
        from framewarp.vector import ParallelVectorEnv

        def make():
            env = gym.make("InvertedPendulum-v5", render_mode="rgb_array", width=32, height=32)
            env.reset(seed=0)  # The camera is placed by the first state that it sees.
            return gym.wrappers.AddRenderObservation(env)

        def play(envs):
            envs.reset(seed=0)
            return envs.step(np.ones((envs.num_envs, 1), np.float32))[0]

        sets, frames = [], []
        for count in 2, 1, 2:
            sets.append(ParallelVectorEnv([make] * count))
            frames.append(play(sets[-1]))
        expected = play(gym.vector.SyncVectorEnv([make]))[0]
        print(expected.any(), [np.array_equal(batch[0], expected) for batch in frames])
    """
    assert run_python(script, MUJOCO_GL="egl", LP_NUM_THREADS="0") == "True [True, True, True]"
