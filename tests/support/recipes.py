"""The recipes in the manual, read from their page so that the page is what gets tested."""

import re
import textwrap
from pathlib import Path

_DOCS = Path(__file__).parents[2] / "docs"


def blocks(heading, language, page="migration"):
    text = (_DOCS / f"{page}.md").read_text(encoding="utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return list(map(textwrap.dedent, re.findall(rf"```{language}\n(.*?) *```", section, re.DOTALL)))


def replaced(script, diff):
    """`script` after each run of - lines in `diff` has become the + lines that follow it."""
    for old, new in re.findall(r"((?:^-.*\n)+)((?:^\+.*\n)+)", diff, re.MULTILINE):
        old, new = ([line[1:] for line in lines.splitlines()] for lines in (old, new))
        pattern = r"\n( *)".join(map(re.escape, old))
        script = re.sub(pattern, r"\n\1".join(new), script)
    return script
