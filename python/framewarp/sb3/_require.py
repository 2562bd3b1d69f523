"""The oldest Stable-Baselines3 that works. pyproject.toml declares the same."""

from framewarp._require import require


def require_sb3(module: str) -> None:
    require(module, "Stable-Baselines3", "2.7")
