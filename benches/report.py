"""Writes docs/benchmarks.md and its chart.

The page is also the store: each module's section begins with a comment that holds its headlines
and its set-up, so that one section can be replaced without running the others.
"""

import json
import os
import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from benches.harness import Table

_DOCS = Path(__file__).parent.parent / "docs"
_SECTION = re.compile(r"<!-- bench (\w+) ([^\n]*) -->\n(.*?)<!-- end -->", re.DOTALL)
_PACKAGES = [
    "numpy",
    "opencv-python-headless",
    "gymnasium",
    "ale-py",
    "stable-baselines3",
    "scikit-image",
]
_INTRODUCTION = """\
# Benchmarks

`make bench` (`python -m benches`) writes this page. `python -m benches NAME` prints the tables of
one module, and `--write` puts them here.

Outputs are checked to agree before they are timed. Contenders take short turns in one process, and
a time is the median of the turns. Trust the ratios more than the times.

![Speed-ups over the code that framewarp replaces](images/speed.svg)
"""


@dataclass
class _Section:
    setup: str
    headlines: dict[str, float]
    text: str


def update(name: str, tables: list[Table], order: list[str], docs: Path = _DOCS) -> None:
    """Replaces one module's section, and redraws the chart. `order` lists all the modules."""
    page = docs / "benchmarks.md"
    stored = _read(page) if page.exists() else {}
    stored[name] = _Section(
        _setup(),
        {label: round(ratio, 2) for table in tables for label, ratio in table.headlines.items()},
        "\n".join(table.markdown() for table in tables),
    )
    sections = {module: stored[module] for module in order if module in stored}
    (docs / "images").mkdir(exist_ok=True)
    _draw_chart(sections, docs / "images" / "speed.svg")
    page.write_text(_render(sections), encoding="utf-8")


def _read(page: Path) -> dict[str, _Section]:
    found = _SECTION.findall(page.read_text(encoding="utf-8"))
    return {name: _Section(**json.loads(facts), text=text) for name, facts, text in found}


def _render(sections: dict[str, _Section]) -> str:
    setups = [section.setup for section in sections.values()]
    usual = max(setups, key=setups.count)
    parts = [_INTRODUCTION, f"Measured on {usual}.\n"]
    for name, section in sections.items():
        facts = json.dumps({"setup": section.setup, "headlines": section.headlines})
        parts.append(f"## `python -m benches {name}`\n")
        if section.setup != usual:
            parts.append(f"This section was measured on {section.setup}.\n")
        parts.append(f"<!-- bench {name} {facts} -->\n{section.text}<!-- end -->\n")
    return "\n".join(parts)


def _setup() -> str:
    import cpuinfo

    import framewarp

    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"{cpuinfo.get_cpu_info()['brand_raw']} ({os.cpu_count()} CPUs), {platform.system()} "
        f"{platform.machine()}, with framewarp {framewarp.__version__} on its "
        f"`{framewarp.backend()}` back end, Python {platform.python_version()}, {versions}"
    )


def _draw_chart(sections: dict[str, _Section], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    bars = [
        (label, ratio, f"C{colour}")
        for colour, section in enumerate(s for s in sections.values() if s.headlines)
        for label, ratio in section.headlines.items()
    ]
    if not bars:
        return
    labels, ratios, colours = zip(*bars, strict=True)
    figure = Figure(figsize=(9, 0.9 + 0.42 * len(bars)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(bars)), [ratio - 1 for ratio in ratios], left=1, color=colours)
    for row, ratio in enumerate(ratios):
        decimals = 2 if ratio < 3 else 1 if ratio < 10 else 0
        axes.text(1.04 * max(ratio, 1), row, f"{ratio:.{decimals}f}x", va="center")
    axes.set_yticks(range(len(bars)), labels)
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.set_xscale("log")
    low, high = min(1, *ratios), 2 * max(1, *ratios)
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if tick < high]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_xlim(low, high)
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("times as fast as the code it replaces (log scale)")
    # The same figures must give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "framewarp", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
