"""The blocks of a page in docs/, so that the tests run what a reader is told to."""

import re

from harness import ROOT


def blocks(page, heading=None):
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def install_commands(heading):
    (block,) = blocks("install.md", heading)
    return "bash", "-ec", block
