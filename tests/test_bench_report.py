"""The benchmarks page keeps its other sections when one is measured again."""

from benches import report
from benches.harness import Table


def test_one_section_is_replaced_and_the_order_is_kept(tmp_path):
    def update(name, cell, headlines):
        table = Table(f"Of {name}", "How.", ["Work"], [[cell]], headlines)
        report.update(name, [table], order=["atari", "kernels"], docs=tmp_path)

    update("kernels", "kept", {"A <kernel>": 33.3})
    update("atari", "stale", {"An old step": 1.2})
    update("atari", "fresh", {"A step": 1.8})

    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert "stale" not in page
    assert page.index("| fresh |") < page.index("| kept |")
    chart = (tmp_path / "images" / "speed.svg").read_text(encoding="utf-8")
    assert "An old step" not in chart
    assert chart.index("A step") < chart.index("A &lt;kernel&gt;")
    assert chart.index("1.80x") < chart.index("33x")
