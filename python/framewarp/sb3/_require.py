"""The check that opens each module built on Stable-Baselines3."""

from importlib.util import find_spec


def require_sb3(module: str) -> None:
    """Say clearly that `module` cannot be imported, if Stable-Baselines3 is missing."""
    if find_spec("stable_baselines3") is None:
        raise ModuleNotFoundError(
            f"{module} needs Stable-Baselines3, which is missing: pip install stable-baselines3",
            name="stable_baselines3",
        )
