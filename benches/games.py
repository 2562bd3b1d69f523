"""The games that headline figures cover, and how their figures are summed up."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

#: The Atari-100k suite, as in "ALE/{name}-v5".
ATARI_100K = (
    "Alien", "Amidar", "Assault", "Asterix", "BankHeist", "BattleZone", "Boxing", "Breakout",
    "ChopperCommand", "CrazyClimber", "DemonAttack", "Freeway", "Frostbite", "Gopher", "Hero",
    "Jamesbond", "Kangaroo", "Krull", "KungFuMaster", "MsPacman", "Pong", "PrivateEye", "Qbert",
    "RoadRunner", "Seaquest", "UpNDown",
)  # fmt: skip


@dataclass(frozen=True)
class Summary:
    """The geometric mean of a ratio over games, and the game where it is worst."""

    mean: float
    worst: float
    worst_game: str

    def __format__(self, spec: str) -> str:
        """With ".1f", for example: "21.3x (worst 12.0x, Alien)"."""
        return f"{self.mean:{spec}}x (worst {self.worst:{spec}}x, {self.worst_game})"

    def headline(self, work: str, games: str = "26 games") -> dict[str, float]:
        """A bar of the chart."""
        return {f"{work}\n{games}; worst {self.worst:.3g}x, {self.worst_game}": self.mean}


def summarise(ratios: Mapping[str, float], *, higher_is_better: bool = True) -> Summary:
    """`ratios` has a figure for each game: a speed-up, or a cost if lower is better."""
    game = (min if higher_is_better else max)(ratios, key=ratios.__getitem__)
    return Summary(statistics.geometric_mean(ratios.values()), ratios[game], game)
