"""Reads a PDF page by page, and joins the tables that run over pages."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from .content import (
    Block,
    DocumentError,
    Paragraph,
    Row,
    Table,
    clean,
    damaged,
    drop_empty,
    encrypted,
    is_amount,
    is_broken_row,
    is_contents,
    join_cell,
    number_columns,
    starts_within,
)
from .pdf_geometry import Geometry
from .pdf_tables import (
    Fragment,
    Rule,
    find_aligned,
    find_grids,
    is_table,
    ruled_fragment,
)
from .pdf_text import (
    Line,
    Typography,
    drop_running_lines,
    make_lines,
    split_columns,
)

CONTINUED = re.compile(r"\b(continued|continues|cont'd|cont\.)", re.I)


@dataclass
class Page:
    height: float = 1
    lines: list[Line] = field(default_factory=list)
    grids: list[Fragment] = field(default_factory=list)
    # Horizontal rules and the edges of shading, which can divide the rows of a table.
    dividers: list[Rule] = field(default_factory=list)
    # Text at an angle to the rest, such as a watermark or the label of an axis.
    slanted: str = ""
    is_scan: bool = False
    is_blank: bool = False


def read_page(source: Any, number: int) -> Page:
    geometry = Geometry(source)
    page = Page(geometry.height, make_lines(geometry.phrases(), number))
    page.dividers, page.slanted = geometry.dividers, clean("".join(geometry.slanted))
    if not page.lines and not page.slanted:
        page.is_scan, page.is_blank = geometry.has_pictures, not geometry.has_pictures
    for across, down in find_grids(geometry.across, geometry.down):
        if grid := ruled_fragment(across, down, page.lines):
            page.grids.append(grid)
            taken = {id(phrase) for line in grid.lines for phrase in line.phrases}
            rest = (it for line in page.lines for it in line.phrases if id(it) not in taken)
            page.lines = make_lines(rest, number)
    return page


def first_line(item: Line | Fragment) -> Line:
    return item if isinstance(item, Line) else item.lines[0]


def reading_order(page: Page, lines: list[Line]) -> list[Line | Fragment]:
    columns = split_columns(lines)
    regions = [find_aligned(column, page.dividers) for column in columns] or [[]]
    for grid in page.grids:
        home = regions[0]
        for column, region in zip(columns, regions, strict=False):
            is_above = column[0].baseline < grid.lines[0].baseline
            if is_above and min(line.left for line in column) < grid.columns[-1][1]:
                home = region
        home.append(grid)
        home.sort(key=lambda item: first_line(item).baseline)
    return [item for region in regions for item in region]


class JoinedTable:
    """The fragments of one table, from one page or from several."""

    def __init__(self, fragment: Fragment) -> None:
        self.fragments = [fragment]
        self.rows = list(fragment.rows)
        self.pages: list[int | None] = [fragment.lines[0].page] * len(self.rows)

    def fit(self, fragment: Fragment) -> list[Row] | None:
        """The fragment's rows in this table's columns, or None if its columns are others."""
        first = self.fragments[0]
        if fragment.rows[0] == self.rows[0]:
            return fragment.rows
        if fragment.is_ruled:
            widths = [[right - left for left, right in it.columns] for it in (first, fragment)]
            is_same = len(first.columns) == len(fragment.columns) and all(
                abs(a - b) < 4 for a, b in zip(*widths, strict=True)
            )
            return fragment.rows if is_same else None
        places = []
        for left, right in fragment.columns:
            shares = [min(right, end) - max(left, start) for start, end in first.columns]
            if max(shares) <= 0:
                return None
            places.append(shares.index(max(shares)))
        if len(set(places)) < len(places):
            return None
        rows = [dict(zip(places, row, strict=True)) for row in fragment.rows]
        return [[row.get(index, "") for index in range(len(first.columns))] for row in rows]

    def extend(self, fragment: Fragment) -> bool:
        """Adds a fragment from the top of the next page, unless it starts another table."""
        rows = self.fit(fragment)
        if rows is None:
            return False
        # The rest of a broken row, under a repeated header, looks like more of that header.
        pairs = list(zip(rows[0], self.rows[0], strict=False))
        if rows[0] != self.rows[0] and all(a == b or a.startswith(b + " ") for a, b in pairs):
            rest = [a.removeprefix(b).strip() for a, b in pairs]
            if all(starts_within(cell) for cell in rest if cell):
                rows = [self.rows[0], rest, *rows[1:]]
        repeated = 0
        for row, header in zip(rows, self.rows[:5], strict=False):
            if row != header or (repeated and any(map(is_amount, row))):
                break
            repeated += 1
        recent = self.rows[1:][-50:]
        if not repeated and not any(map(is_amount, rows[0])):
            # A header has words or years where the rows have amounts, or it alone is bold.
            labels = [rows[0][it] for it in number_columns(recent) if is_amount(recent[-1][it])]
            is_bold = fragment.lines[0].is_bold and not self.fragments[-1].lines[-1].is_bold
            has_labels = any(len(label) > 2 and label.lower() != "n/a" for label in labels)
            if has_labels or (is_bold and all(rows[0][1:])):
                return False
        rows = rows[repeated:]
        if rows and recent and is_broken_row(recent, rows[0]):
            self.rows[-1] = [join_cell(a, b) for a, b in zip(self.rows[-1], rows[0], strict=True)]
            rows = rows[1:]
        self.fragments.append(fragment)
        self.rows += rows
        self.pages += [fragment.lines[0].page] * len(rows)
        return True

    def table(self, page_count: int) -> Table | None:
        """The table, or None if this is only text that happens to line up."""
        table = drop_empty(Table(self.rows, self.pages))
        full = [row for row in table.rows if sum(map(bool, row)) >= 2]
        if len(full) < 2 or is_contents(full, page_count):
            return None
        longest = max(self.fragments, key=lambda fragment: len(fragment.lines))
        has_header = self.fragments[0].lines[0].is_bold and not longest.lines[-1].is_bold
        return table if longest.is_ruled or is_table(table.rows, longest, has_header) else None


def join_tables(pages: list[Page], lines: list[list[Line]]) -> list[Line | JoinedTable]:
    """All that is on the pages in reading order, with each table joined over page breaks."""
    flow: list[Line | JoinedTable] = []
    # The table that reaches the foot of the page before, which this page may continue.
    unfinished: JoinedTable | None = None
    for page, page_lines in zip(pages, lines, strict=True):
        current = None
        for item in reading_order(page, page_lines):
            if isinstance(item, Fragment):
                if not (unfinished and unfinished.extend(item)):
                    unfinished = JoinedTable(item)
                    flow.append(unfinished)
                current, unfinished = unfinished, None
                continue
            flow.append(item)
            if not CONTINUED.search(item.text) or len(item.text) > 100:
                unfinished = None
                # Footnotes, in smaller type, can come between a table and the foot of its page.
                if current and item.size > 0.95 * current.fragments[-1].lines[-1].size:
                    current = None
        is_low = current and current.fragments[-1].lines[-1].baseline > 0.6 * page.height
        unfinished = current if is_low else None
    return flow


def make_blocks(pages: list[Page]) -> list[Block]:
    lines = drop_running_lines([page.lines for page in pages], [page.height for page in pages])
    typography = Typography([line for page_lines in lines for line in page_lines])
    items: list[Line | Table] = []
    for item in join_tables(pages, lines):
        if isinstance(item, Line):
            items.append(item)
        elif table := item.table(len(pages)):
            items.append(table)
        else:
            items += [line for fragment in item.fragments for line in fragment.lines]
    blocks: list[Block] = []
    for _, group in groupby(items, type):
        run = list(group)
        blocks += typography.paragraphs([item for item in run if isinstance(item, Line)])
        blocks += [item for item in run if isinstance(item, Table)]
    slanted = {page.slanted: number for number, page in reversed(list(enumerate(pages, 1)))}
    return blocks + [Paragraph(text, number) for text, number in reversed(slanted.items()) if text]


def note(numbers: list[int], one: str, many: str) -> list[str]:
    """A remark on some pages, worded for one or for many, or no remark if there are none."""
    if len(numbers) < 2:
        return [f"page {number} {one}" for number in numbers]
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return [f"pages {', '.join(map(str, numbers[:20]))}{more} {many}"]


def read(data: bytes) -> tuple[list[Block], list[str]]:
    """The blocks of a document, and notes for the user."""
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        is_locked = pdfium.FPDF_GetLastError() in (
            pdfium.FPDF_ERR_PASSWORD,
            pdfium.FPDF_ERR_SECURITY,
        )
        raise (encrypted() if is_locked else damaged()) from error
    pages, broken = [], []
    for index in range(len(document)):
        try:
            source = document[index]
            pages.append(read_page(source, index + 1))
            source.close()
        except pypdfium2.PdfiumError:
            pages.append(Page())
            broken.append(index + 1)
    document.close()
    blocks = make_blocks(pages)
    scans = [number for number, page in enumerate(pages, 1) if page.is_scan]
    # PDFium gives a page whose content is corrupt as an empty page, with no error.
    blank = [number for number, page in enumerate(pages, 1) if page.is_blank]
    if not blocks and scans:
        raise DocumentError("it is a scan with no text", "run OCR on it first, as with ocrmypdf")
    if not blocks and broken:
        raise damaged()
    return blocks, [
        *note(
            scans,
            "is a scan with no text, and is not read",
            "are scans with no text, and are not read",
        ),
        *note(blank, "has no text", "have no text"),
        *note(broken, "is damaged, and is not read", "are damaged, and are not read"),
    ]
