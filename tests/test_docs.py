"""Every example in the README and the manual runs, and every link between pages leads somewhere.

A page's ```python blocks run in order, as one script, in an empty folder. If they need files,
tests/doc_setup/<page>.py makes them there first. Each block of the README runs alone, as a newcomer
would paste it.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
#: What keeps an example out of `make test-quick`, which has neither PyTorch nor MuJoCo.
MARKS = {
    "torch": r"(from|import) (torch|stable_baselines3|framewarp\.(torchrl|sb3\.algorithms))",
    "slow": r"Reacher-v5",
}


def script_of(text):
    """The page's Python, each line at its place in the page, so that tracebacks point there."""
    script = ""
    for block in FENCE.finditer(text):
        if block[1] in ("python", "py"):
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n"))
            script += textwrap.dedent(block[2])
    return script


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run(script, folder):
    done = subprocess.run(
        [sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr


def examples():
    readme, *manual = PAGES
    scripts = {name_of(page): (page, script_of(read(page))) for page in manual}
    for number, block in enumerate(FENCE.finditer(read(readme))):
        scripts[f"README.md, block {number}"] = readme, script_of(block[0])
    for name, (page, script) in scripts.items():
        if script:
            marks = [getattr(pytest.mark, mark) for mark in MARKS if re.search(MARKS[mark], script)]
            yield pytest.param(page, script, id=name, marks=marks)


@pytest.mark.parametrize(("page", "source"), list(examples()))
def test_examples_run(page, source, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    setup = ROOT / "tests" / "doc_setup" / f"{page.stem}.py"
    if setup.exists():
        run(setup, folder)
    # A real file, since spawned workers import it again. Its name must shadow no module.
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text(source, encoding="utf-8")
    run(script, folder)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_only_python_blocks_are_taken_and_keep_their_line_numbers():
    page = "# T\n```python\na = 1\n```\n```text\nno\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    assert script_of(page).splitlines() == ["", "", "a = 1", *[""] * 6, "b = 2"]
