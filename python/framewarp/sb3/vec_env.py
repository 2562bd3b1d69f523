"""Stable-Baselines3's vector envs and their frame stack, with the same results."""

from framewarp._public import publish
from framewarp.sb3._require import require_sb3

require_sb3(__name__)

from framewarp.sb3._vec_envs import ParallelVecEnv, SubprocVecEnv  # noqa: E402
from framewarp.sb3._vec_frame_stack import VecFrameStack  # noqa: E402

__all__ = ["ParallelVecEnv", "SubprocVecEnv", "VecFrameStack"]

publish(__name__)
del publish, require_sb3
