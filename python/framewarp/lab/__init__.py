"""DeepMind Lab as a Gymnasium env, and the observation of its Harlow task."""

from framewarp import _gymnasium as _gymnasium
from framewarp._public import publish
from framewarp.lab._env import LabEnv
from framewarp.lab._harlow import HarlowEncoder, HarlowObservation

__all__ = ["HarlowEncoder", "HarlowObservation", "LabEnv"]

publish(__name__)
del publish
