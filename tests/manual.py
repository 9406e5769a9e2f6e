"""The manual's pages, and the parts of them that tests compare with the program."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(text, language):
    return [body for stated, body in FENCED.findall(text) if stated == language]


def section(page, heading):
    return PAGES[page].split(f"\n## {heading}\n")[1].partition("\n## ")[0]


def rows(text, *headings):
    """Return the cells of every table whose first column has one of the headings."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        head, _, *body = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        found += body if head[0] in headings else []
    assert found
    return found


def code_in(*texts):
    return [code for text in texts for code in re.findall("`(.+?)`", text)]
