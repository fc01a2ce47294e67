"""What the readers of all formats produce, and the helpers that they share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Literal

LONGEST_PASSAGE = 600
LONGEST_TITLE = 120
WIDEST_SPAN = 100

CAPTION = re.compile(r"(Table|TABLE|Tableau|Tabelle|Tabla|Exhibit|Schedule) [A-Z]?[-.]?[\dIVX]+\b")
NUMBER = re.compile(
    r"[-\u2212\u2013+(<>~ ]*(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF)?[-\u2212( ]*"
    r"[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)? ?(?:[%$€£¥₹kKmM]|bn|USD|EUR|GBP|CHF)?"
    r"[)%*†‡⁰¹²³⁴-⁹⁽⁾ᵃᵇᶜᵈᵉ]*"
)
YEAR = re.compile(r"(19|20)\d\d")
SENTENCE_END = re.compile(r"[.!?][\"')\u201d\u2019]* (?![a-z])|[。\uff01\uff1f]")
SUPERSCRIPTS = str.maketrans("0123456789+-\u2212()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")
SUPERSCRIPT_LETTERS = dict(zip("abcdefghijkmnprs", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏᵐⁿᵖʳˢ", strict=True))
# Ligatures are expanded. Soft hyphens and characters with no width are dropped.
PLAIN_LETTERS = str.maketrans(
    dict(zip("ﬀﬁﬂﬃﬄﬅﬆ", "ff fi fl ffi ffl st st".split(), strict=True))
    | dict.fromkeys("\0\u00ad\u200b\ufeff", "")
)

Row = list[str]


class DocumentError(Exception):
    """Why a document cannot be read. The problem is worded to follow the file's name."""

    def __init__(self, problem: str, hint: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.hint = hint


def damaged() -> DocumentError:
    return DocumentError("it is damaged or truncated", "download or export it again")


def encrypted() -> DocumentError:
    return DocumentError("it is encrypted", "save a copy with no password")


@dataclass(slots=True)
class Paragraph:
    text: str
    page: int | None = None
    role: Literal["body", "heading", "caption"] = "body"


@dataclass(slots=True)
class Table:
    rows: list[Row]
    row_pages: list[int | None]
    title: str | None = None


Block = Paragraph | Table


@dataclass(slots=True)
class Cell:
    """A cell of a Word or HTML table, before its spans are laid out."""

    blocks: list[Block] = field(default_factory=list)
    colspan: int = 1
    rowspan: int = 1

    def text(self) -> str:
        return " ".join(block.text for block in self.blocks if isinstance(block, Paragraph))


def clean(text: str) -> str:
    """`text` on one line, with single spaces and no ligatures."""
    if not text.isascii():
        text = text.translate(PLAIN_LETTERS)
    return " ".join(text.split())


def superscript(text: str) -> str:
    """`text` in Unicode's superscript characters, so that it cannot pass for part of a number."""
    return SUPERSCRIPT_LETTERS.get(text) or text.translate(SUPERSCRIPTS)


def is_number(text: str) -> bool:
    return len(text) < 40 and NUMBER.fullmatch(text) is not None


def is_amount(text: str) -> bool:
    """Whether `text` is a number other than a year, which is as often a header or a label."""
    return is_number(text) and not YEAR.fullmatch(text)


def repeats_down(text: str, column: int) -> bool:
    """Whether a cell that is merged down is a label. A repeated number would be summed twice."""
    return not (is_amount(text) if column == 0 else is_number(text))


def number_columns(rows: list[Row]) -> set[int]:
    """The columns in which most of the cells that are filled hold numbers."""
    found = set()
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = [cell for cell in column if any(map(str.isalnum, cell))]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            found.add(index)
    return found


def join_cell(above: str, below: str) -> str:
    """Two lines of a cell as one. A code or a date that wraps at a hyphen gets no space."""
    if above.endswith("-") and above[-2:-1].isalnum():
        return above + below
    return f"{above} {below}".strip()


def starts_within(text: str) -> bool:
    """Whether `text` looks like the rest of something that began on the line above."""
    return text.lstrip("(")[:1].islower()


def is_broken_row(rows: list[Row], rest: Row) -> bool:
    """Whether the first row of a page is the rest of the last of `rows`, from the page before."""
    last = rows[-1]
    shared = [(a, b) for a, b in zip(last, rest, strict=True) if a and b]
    if any(is_number(b) for _, b in shared) or (all(last) and all(rest)):
        return False
    if last[0] and rest[0]:
        return starts_within(rest[0]) and not starts_within(last[0])
    # An empty first cell tells of a broken row only where the other rows fill theirs.
    return sum(bool(row[0]) for row in rows[:-1]) >= 0.9 * len(rows[:-1])


def is_contents(rows: list[Row], page_count: int) -> bool:
    """Whether rows are a table of contents or an index: titles and pages, with no header."""
    filled = [[cell for cell in row if cell] for row in rows]
    pages = [int(row[-1]) for row in filled if re.fullmatch("[0-9]{1,4}", row[-1])]
    has_header = not re.fullmatch(r"[\d, ]+|[ivx]+|page|\w", filled[0][-1], re.I)
    if has_header or len(pages) < 0.6 * len(rows):
        return False
    if page_count > 10 and max(pages) <= page_count:
        return len(rows[0]) <= 4
    has_values = any(is_number(cell) for row in filled for cell in row[1:-1])
    return pages == sorted(pages) and not has_values and pages[0] <= page_count


def drop_empty(table: Table) -> Table:
    """`table` without the rows and columns that only make space."""
    columns = [index for index, cells in enumerate(zip(*table.rows, strict=True)) if any(cells)]
    kept = [index for index, row in enumerate(table.rows) if any(row)]
    rows = [[table.rows[index][column] for column in columns] for index in kept]
    return Table(rows, [table.row_pages[index] for index in kept], table.title)


def lay_out(rows: list[list[Cell]]) -> list[Row] | None:
    """The rectangle of text that cells with spans make, or None if it dwarfs its source."""
    budget = 500 + 30 * sum(1 + len(cell.text()) for row in rows for cell in row)
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in grid[top]:
                left += 1
            text = cell.text()
            width = min(cell.colspan, WIDEST_SPAN)
            height = min(cell.rowspan, len(rows) - top)
            budget -= height * (width + len(text))
            if budget < 0:
                return None
            for index in range(top, top + height):
                grid[index].update(dict.fromkeys(range(left, left + width), ""))
                if index == top or repeats_down(text, left):
                    grid[index][left] = text
            left += width
    width = 1 + max((max(places, default=0) for places in grid), default=0)
    if width * len(grid) > budget:
        return None
    return [[places.get(column, "") for column in range(width)] for places in grid]


def table_or_text(rows: list[list[Cell]], pages: list[int | None]) -> list[Block]:
    """A Word or HTML table as one `Table`, or as its cells' content if it only arranges a page."""
    inside = [block for row in rows for cell in row for block in cell.blocks]
    if any(isinstance(block, Table) for block in inside):
        return inside
    grid = lay_out(rows)
    if grid is None:
        return inside
    table = drop_empty(Table(grid, pages))
    if len(table.rows) < 2:
        return inside
    if len(table.rows[0]) == 1 and not number_columns(table.rows):
        return inside
    return [table]


def split_passage(text: str) -> list[str]:
    """`text` in pieces of at most `LONGEST_PASSAGE`, cut after a sentence where there is one."""
    pieces = []
    start = 0
    while len(text) - start > LONGEST_PASSAGE:
        window = text[start : start + LONGEST_PASSAGE]
        ends = [match.end() for match in SENTENCE_END.finditer(window, LONGEST_PASSAGE // 10)]
        length = ends[-1] if ends else window.rfind(" ") + 1 or LONGEST_PASSAGE
        pieces.append(window[:length].strip())
        start += length
    return [piece for piece in (*pieces, text[start:].strip()) if piece]


def is_caption(block: Block) -> bool:
    if not isinstance(block, Paragraph) or len(block.text) > 2 * LONGEST_TITLE:
        return False
    label = CAPTION.match(block.text)
    # "Table 2 shows the costs" is a sentence about a table.
    is_label = label is not None and not re.match(r"[.\d]* [a-z]", block.text[label.end() :])
    return is_label or block.role == "caption"


def find_title(blocks: list[Block], index: int, used: set[int]) -> str | None:
    """The caption of the table at `index`, or the short line above it. A caption is used once."""
    places = [index - 1]
    if index >= 2 and isinstance(blocks[index - 1], Paragraph):
        # A line such as "In thousands" can come between a caption and its table.
        places.append(index - 2)
    if not any(isinstance(block, Table) for block in blocks[index + 2 : index + 3]):
        places.append(index + 1)
    for place in places:
        if 0 <= place < len(blocks) and place not in used:
            block = blocks[place]
            if isinstance(block, Paragraph) and is_caption(block):
                used.add(place)
                return block.text
    above = blocks[index - 1] if index > 0 and index - 1 not in used else None
    if isinstance(above, Paragraph) and len(above.text) <= LONGEST_TITLE:
        return None if above.text.endswith(".") or above.text.startswith("•") else above.text
    return None


def assemble(blocks: list[Block], notes: list[str]) -> dict[str, Any]:
    """The result for a document that has these blocks."""
    tables, passages = [], []
    section = None
    used_captions: set[int] = set()
    for index, block in enumerate(blocks):
        if isinstance(block, Table):
            title = block.title or find_title(blocks, index, used_captions) or section
            tables.append({"title": title, "rows": block.rows, "row_pages": block.row_pages})
            continue
        if block.role == "heading" and len(block.text) <= 2 * LONGEST_TITLE:
            section = block.text
            following = blocks[index + 1] if index + 1 < len(blocks) else None
            # A heading needs a passage of its own only if no passage has it as its section.
            if isinstance(following, Paragraph) and following.role != "heading":
                continue
        for text in split_passage(block.text):
            passages.append({"page": block.page, "section": section, "text": text})
    if not tables and not passages:
        raise DocumentError("it has no text and no tables", "check that it is the right file")
    return {"tables": tables, "passages": passages, "notes": notes}
