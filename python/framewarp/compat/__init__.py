"""Other stacks' Atari preprocessing, with their signatures and results, without importing them.

Each of `rllib`, `tianshou` and `dopamine` says only how its stack differs from the others.
"""

from framewarp import _gymnasium as _gymnasium
