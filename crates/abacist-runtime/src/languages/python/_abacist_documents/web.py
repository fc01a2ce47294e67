"""Reads an HTML page.

The parser's events are read as they come, with no tree. That bounds memory, and lets a `<td>` or
`<tr>` end the one before it however badly the tags in between are nested, as in a browser.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree

from .content import Block, Cell, Paragraph, Table, clean, damaged, superscript, table_or_text

UNSEEN = set("script style template title noscript iframe svg select datalist".split())
HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
ROW_GROUPS = ("thead", "tbody", "tfoot")
BLOCKS = {*HEADINGS, *ROW_GROUPS} | set(
    """address article aside blockquote body caption center dd details div dl dt fieldset
    figcaption figure footer form header hr legend li main nav ol p pre section summary table td
    th tr ul""".split()
)
HIDING_STYLE = re.compile(r"(?<![-\w])(display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
RAISING_STYLE = re.compile(r"vertical-align\s*:\s*super", re.I)


@dataclass
class OpenTable:
    """A table whose end tag has not come yet."""

    is_layout: bool
    # Each group of rows, with the name of its tag.
    groups: list[tuple[str, list[list[Cell]]]] = field(default_factory=lambda: [("tbody", [])])
    row: list[Cell] | None = None
    # The cell or the caption that text now goes to.
    cell: Cell | None = None
    caption: Cell = field(default_factory=Cell)
    # What is in the table but in no cell. A browser shows it above the table.
    stray: list[Block] = field(default_factory=list)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in ROW_GROUPS:
            self.groups.append((tag, []))
            self.row = self.cell = None
        elif tag == "tr":
            self.row = self.cell = None
            self.open_row()
        elif tag == "caption":
            self.cell = self.caption
        elif tag in ("td", "th"):
            colspan = span(attributes.get("colspan", "")) or 1
            self.cell = Cell([], colspan, span(attributes.get("rowspan", "")))
            self.open_row().append(self.cell)

    def end(self, tag: str) -> None:
        if tag in ROW_GROUPS:
            self.start("tbody", {})
        elif tag == "tr":
            self.row = self.cell = None
        elif tag in ("td", "th", "caption"):
            self.cell = None

    def open_row(self) -> list[Cell]:
        if self.row is None:
            self.row = []
            self.groups[-1][1].append(self.row)
        return self.row

    def blocks(self) -> list[Block]:
        rows = []
        for _, group in sorted(self.groups, key=lambda group: ROW_GROUPS.index(group[0])):
            for index, row in enumerate(group):
                # A span stops at the end of its group, and a span of 0 reaches that far.
                remaining = len(group) - index
                for cell in row:
                    cell.rowspan = min(cell.rowspan or remaining, remaining)
                rows.append(row)
        if self.is_layout:
            blocks = [block for row in rows for cell in row for block in cell.blocks]
        else:
            blocks = table_or_text(rows, [None] * len(rows))
        if self.caption.blocks and len(blocks) == 1 and isinstance(blocks[0], Table):
            blocks[0].title = self.caption.text()
        return [*self.stray, *self.caption.blocks, *blocks]


def span(value: str) -> int:
    digits = re.match(r"\s*([0-9]{1,9})", value)
    return int(digits[1]) if digits else 1


def is_hidden(tag: str, attributes: Mapping[str, str]) -> bool:
    style = attributes.get("style", "")
    return tag in UNSEEN or "hidden" in attributes or HIDING_STYLE.search(style) is not None


class Reader:
    """A parser target for lxml, which calls `start`, `data`, `end` and `close`."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.tables: list[OpenTable] = []
        self.text: list[str] = []
        # How many elements are open, and that count at the start of hidden and of raised text.
        self.depth = 0
        self.hidden_from: int | None = None
        self.raised_from: int | None = None
        self.in_heading = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        if self.hidden_from is None and is_hidden(tag, attributes):
            self.hidden_from = self.depth
        if self.hidden_from is not None:
            return
        if tag == "br":
            self.text.append(" ")
        elif tag in BLOCKS:
            self.end_paragraph()
            self.in_heading = tag in HEADINGS
            self.raised_from = None
        elif tag == "sup" or RAISING_STYLE.search(attributes.get("style", "")):
            self.raised_from = self.raised_from or self.depth
        if tag == "table":
            if self.tables:
                self.tables[-1].is_layout = True
            # DocBook sets the links to the previous and next pages in a table with this summary.
            is_navigation = attributes.get("summary", "").startswith("Navigation")
            is_layout = is_navigation or attributes.get("role") in ("presentation", "none")
            self.tables.append(OpenTable(is_layout))
        elif self.tables:
            self.tables[-1].start(tag, attributes)

    def data(self, text: str) -> None:
        if self.hidden_from is None:
            self.text.append(superscript(text) if self.raised_from else text)

    def end(self, tag: str) -> None:
        if self.hidden_from is None and tag in BLOCKS:
            self.end_paragraph()
            self.in_heading = False
            if self.tables and tag == "table":
                self.end_table()
            elif self.tables:
                self.tables[-1].end(tag)
        if self.hidden_from == self.depth:
            self.hidden_from = None
        if self.raised_from == self.depth:
            self.raised_from = None
        self.depth -= 1

    def close(self) -> None:
        self.end_paragraph()
        while self.tables:
            self.end_table()

    def destination(self) -> list[Block]:
        if not self.tables:
            return self.blocks
        table = self.tables[-1]
        return table.cell.blocks if table.cell else table.stray

    def end_paragraph(self) -> None:
        text = clean("".join(self.text))
        self.text.clear()
        if text and self.in_heading:
            # Documentation generators end a heading with a pilcrow that links to it.
            self.destination().append(Paragraph(text.rstrip("¶ ") or text, None, "heading"))
        elif text:
            self.destination().append(Paragraph(text))

    def end_table(self) -> None:
        blocks = self.tables.pop().blocks()
        self.destination().extend(blocks)


def read(data: bytes) -> tuple[list[Block], list[str]]:
    """The blocks of a page in UTF-8, and no notes."""
    reader = Reader()
    if data.strip():
        parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)
        try:
            etree.fromstring(data, parser)
        except etree.LxmlError as error:
            raise damaged() from error
    return reader.blocks, []
