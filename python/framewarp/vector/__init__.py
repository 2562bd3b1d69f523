"""Many environments on many cores, with the results of Gymnasium's `SyncVectorEnv`."""

from framewarp import _gymnasium
from framewarp._public import publish
from framewarp.vector._atari import ScoreInReset as ScoreInReset
from framewarp.vector._atari import make_atari
from framewarp.vector._env import ParallelVectorEnv

__all__ = ["ParallelVectorEnv", "make_atari"]

publish(__name__)
del publish, _gymnasium
