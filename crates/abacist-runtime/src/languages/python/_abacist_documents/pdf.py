"""Reads a PDF: takes text and rules from PDFium, and joins the tables that run over pages."""

from __future__ import annotations

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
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
    is_number,
    join_cell,
    number_columns,
    starts_within,
)
from .pdf_tables import (
    TOLERANCE,
    Fragment,
    Rule,
    find_aligned,
    find_grids,
    is_table,
    ruled_fragment,
)
from .pdf_text import (
    Line,
    Phrase,
    Typography,
    drop_running_lines,
    make_lines,
    split_columns,
)

# More than these on a page are a drawing, and comparing them all would be slow.
MOST_PATH_SEGMENTS = 200_000
MOST_RULES = 600
LEADER = re.compile(r"(?:[.·…] ?){3,}[.·…](?!\d)|(?:[.·…] ?){4,}")
# A rule that is typed, or the last dots of a leader.
FILLER = re.compile(r"[-=_ ]{5,}|\.( \.)*")
# A whole number with separators, which cannot be the end of one that is written as "1 234,50".
FORMATTED = re.compile(r"\d{1,2}([.,]\d+)+")
CONTINUED = re.compile(r"\b(continued|continues|cont'd|cont\.)", re.I)
BOLD_FONT = re.compile(rb"bold|black|demi|medi(?!um)|cmbx|sfbx", re.I)
# PDFium gives 2 for a hyphen that ends a line. Word's bullets are in the private use area.
SUBSTITUTES = {0: "\ufffd", 2: "-", 0xAD: "-", 0xFFFE: "-", 0xF0B7: "•", 0xF0A7: "•"}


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


class Geometry:
    """The rules and the phrases of a page, turned so that most of its text is upright."""

    def __init__(self, page: Any) -> None:
        self.text_page = page.get_textpage()
        self.handle = self.text_page.raw
        count = self.text_page.count_chars()
        codes = [pdfium.FPDFText_GetUnicode(self.handle, index) for index in range(count)]
        self.text = "".join([SUBSTITUTES.get(code) or chr(min(code, 0x10FFFF)) for code in codes])
        sample = [at for at in range(0, count, count // 50 + 1) if not self.text[at].isspace()]
        angles = Counter(round(self.style(at)[0] / 90) * 90 % 360 for at in sample)
        self.angle = angles.most_common(1)[0][0] if angles else 0
        turn = pypdfium2.PdfMatrix().rotate(self.angle).scale(1, -1)
        left, top, _, bottom = turn.on_rect(*page.get_bbox())
        self.matrix = turn.translate(-left, -top)
        self.height = max(bottom - top, 1)
        self.has_pictures = False
        self.slanted: list[str] = []
        self.read_rules(page.raw)
        # PDFium makes up a space where it sees a gap. The typed ones are in the document.
        spaces = {match.start() for match in re.finditer(" ", self.text)}
        self.typed_spaces = {
            at for at in spaces if not pdfium.FPDFText_IsGenerated(self.handle, at)
        }
        in_prose = {match.start() for match in re.finditer("(?<=[a-z]) (?=[a-z])", self.text)}
        # TeX, for one, types none: it places each word.
        self.types_spaces = len(in_prose - self.typed_spaces) <= len(self.typed_spaces)

    def style(self, index: int) -> tuple[float, float, bool]:
        """A character's angle in degrees, its size, and whether it is bold."""
        matrix, font = pdfium.FS_MATRIX(), ctypes.create_string_buffer(128)
        pdfium.FPDFText_GetMatrix(self.handle, index, matrix)
        pdfium.FPDFText_GetFontInfo(self.handle, index, font, len(font), None)
        size = pdfium.FPDFText_GetFontSize(self.handle, index) * math.hypot(matrix.c, matrix.d)
        angle = math.degrees(math.atan2(matrix.b, matrix.a)) + (180 if size < 0 else 0)
        return angle, max(abs(size), 1), BOLD_FONT.search(font.value) is not None

    def paths(self, parent: Any, outer: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
        """Each path on a page, or in a form within it, with the matrix that places it."""
        count = pdfium.FPDFFormObj_CountObjects if depth else pdfium.FPDFPage_CountObjects
        get = pdfium.FPDFFormObj_GetObject if depth else pdfium.FPDFPage_GetObject
        raw = pdfium.FS_MATRIX()
        for index in range(count(parent)):
            item = get(parent, index)
            kind = pdfium.FPDFPageObj_GetType(item)
            self.has_pictures |= kind == pdfium.FPDF_PAGEOBJ_IMAGE
            if kind in (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_FORM):
                pdfium.FPDFPageObj_GetMatrix(item, raw)
                matrix = pypdfium2.PdfMatrix.from_raw(raw).multiply(outer)
                if kind == pdfium.FPDF_PAGEOBJ_PATH:
                    yield item, matrix
                elif depth < 10:
                    yield from self.paths(item, matrix, depth + 1)

    def read_rules(self, page: Any) -> None:
        across, down, shading = [], [], []
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        budget = MOST_PATH_SEGMENTS
        for path, matrix in self.paths(page, self.matrix):
            budget -= pdfium.FPDFPath_CountSegments(path)
            if budget < 0:
                break
            pdfium.FPDFPath_GetDrawMode(path, fill, stroke)
            for points in outlines(path, matrix):
                for pair in pairwise(points) if stroke.value else [points]:
                    xs, ys = zip(*pair, strict=True)
                    left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
                    if bottom - top <= TOLERANCE < right - left:
                        across.append(Rule((top + bottom) / 2, left, right))
                    elif right - left <= TOLERANCE < bottom - top:
                        down.append(Rule((left + right) / 2, top, bottom))
                    elif not stroke.value and len(points) <= 5 and not is_white(path):
                        shading += [Rule(top, left, right), Rule(bottom, left, right)]
        self.across, self.down = merge_rules(across), merge_rules(down)
        self.dividers = self.across + merge_rules(shading)

    def words(self) -> Iterator[tuple[int, int, float, float]]:
        """Each run of characters that touch: its range in the text, and its left and right."""
        box, get_box, handle = pdfium.FS_RECTF(), pdfium.FPDFText_GetLooseCharBox, self.handle
        a, _, c, _, e, _ = self.matrix.get()
        is_sideways = self.angle % 180 != 0
        text = LEADER.sub(lambda match: " " * len(match[0]), self.text)
        for match in re.finditer(r"\S+", text):
            start, left, right, level = match.start(), 0.0, 0.0, 0.0
            for index in range(*match.span()):
                get_box(handle, index, box)
                if is_sideways:
                    near, far, base = c * box.bottom + e, c * box.top + e, box.left
                else:
                    near, far, base = a * box.left + e, a * box.right + e, box.bottom
                if near > far:
                    near, far = far, near
                if index > start and (near - right > 0.8 or far < left or abs(base - level) > 0.8):
                    yield start, index, left, right
                    start = index
                if index == start:
                    left, right, level = near, far, base
                elif far > right:
                    right = far
            yield start, match.end(), left, right

    def phrases(self) -> list[Phrase]:
        x, y = ctypes.c_double(), ctypes.c_double()
        phrases: list[Phrase] = []
        owner, last_end = None, 0
        for start, end, left, right in self.words():
            text = self.text[start:end]
            # A text object has one style, and a table's cells are mostly separate objects.
            last_owner, owner = owner, bytes(pdfium.FPDFText_GetTextObject(self.handle, start))
            if owner != last_owner:
                angle, size, is_bold = self.style(start)
            between, last_end = range(last_end, start), end
            if 8 < (angle - self.angle) % 360 < 352:
                self.slanted.append(" " * bool(between) + text)
                continue
            pdfium.FPDFText_GetCharOrigin(self.handle, start, x, y)
            baseline = self.matrix.on_point(x.value, y.value)[1]
            word = Phrase(text, left, right, baseline, size, is_bold)
            if phrases and not self.is_walled(phrases[-1], left):
                is_typed = any(index in self.typed_spaces for index in between)
                widest = self.widest_gap(phrases[-1].text, text, is_typed, owner == last_owner)
                if phrases[-1].absorb(word, widest, has_space=bool(between)):
                    continue
            phrases.append(word)
        for phrase in phrases:
            # PDFium gives a character beyond the first 65,536 as a pair of surrogates.
            units = phrase.text.encode("utf-16", "surrogatepass")
            phrase.text = clean(units.decode("utf-16", "replace"))
        return [phrase for phrase in phrases if phrase.text and not FILLER.fullmatch(phrase.text)]

    def widest_gap(self, before: str, word: str, is_typed: bool, is_same_object: bool) -> float:
        """The widest gap, in ems, that is a space between words and not one between cells."""
        # A spreadsheet leaves less than a space between a number and the next cell.
        if not is_typed and not is_same_object and (self.types_spaces or is_number(before)):
            return 0.12
        if before[-1].isdigit() and word[0] in "0123456789$(-":
            return 0.8 if is_typed and not FORMATTED.fullmatch(word) else 0.45
        # Justified text has wide spaces. Two spaces of a fixed-width font are 1.2.
        return 1.15 if is_typed and is_same_object else 0.8

    def is_walled(self, phrase: Phrase, left: float) -> bool:
        """Whether a vertical rule lies between a phrase and a word that starts at `left`."""
        return any(
            phrase.right - 0.5 < rule.at < left + 0.5 and rule.start < phrase.baseline < rule.end
            for rule in self.down
        )


def outlines(path: Any, matrix: Any) -> list[list[tuple[float, float]]]:
    """The points of each stretch of a path that is made of straight lines."""
    x, y = ctypes.c_float(), ctypes.c_float()
    stretches: list[list[tuple[float, float]]] = []
    for index in range(pdfium.FPDFPath_CountSegments(path)):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        if not stretches or pdfium.FPDFPathSegment_GetType(segment) != pdfium.FPDF_SEGMENT_LINETO:
            stretches.append([])
        stretches[-1].append(matrix.on_point(x.value, y.value))
    return [points for points in stretches if len(points) > 1]


def is_white(path: Any) -> bool:
    color = [ctypes.c_uint() for _ in "rgba"]
    pdfium.FPDFPageObj_GetFillColor(path, *color)
    return all(part.value == 255 for part in color[:3])


def merge_rules(rules: list[Rule]) -> list[Rule]:
    """Joins the pieces that a rule is drawn in, and makes a double rule single."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if levels and rule.at - levels[-1][0].at <= TOLERANCE:
            levels[-1].append(rule)
        else:
            levels.append([rule])
    merged: list[Rule] = []
    for level in levels:
        at = level[0].at
        for rule in sorted(level, key=lambda rule: rule.start):
            if merged and merged[-1].at == at and merged[-1].covers(rule.start):
                merged[-1] = Rule(at, merged[-1].start, max(merged[-1].end, rule.end))
            else:
                merged.append(Rule(at, rule.start, rule.end))
    return merged if len(merged) <= MOST_RULES else []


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
