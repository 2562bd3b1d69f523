"""`python -m framewarp.sb3.zoo` is `python -m rl_zoo3.train` with packed replay buffers."""

from framewarp._require import require

require("framewarp.sb3.zoo", "RL_Zoo3", "2.7")

from rl_zoo3.train import train  # noqa: E402
from rl_zoo3.utils import ALGOS  # noqa: E402
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm  # noqa: E402

from framewarp.sb3.algorithms import with_frame_buffers  # noqa: E402

if __name__ == "__main__":
    for name, algorithm in ALGOS.items():
        if issubclass(algorithm, OffPolicyAlgorithm):
            ALGOS[name] = with_frame_buffers(algorithm)
    train()
