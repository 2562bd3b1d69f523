"""Recorded play, loaded through the pipelines that an online agent uses."""

from framewarp._public import publish as _publish
from framewarp.datasets._batches import batches
from framewarp.datasets._demonstrations import load_demonstrations
from framewarp.datasets._grand_challenge import GrandChallenge, video_pinball
from framewarp.datasets._prepare import prepare
from framewarp.datasets._rollout_files import rollout_files
from framewarp.datasets._rollouts import RolloutFrames, RolloutPairs, for_torch

__all__ = [
    "GrandChallenge",
    "RolloutFrames",
    "RolloutPairs",
    "batches",
    "for_torch",
    "load_demonstrations",
    "prepare",
    "rollout_files",
    "video_pinball",
]

_publish(__name__)
