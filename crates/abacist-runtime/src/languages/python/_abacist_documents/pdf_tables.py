"""Finds the tables on one PDF page: in grids of rules, and in text that lines up in columns."""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from .content import (
    CAPTION,
    Row,
    is_amount,
    is_number,
    join_cell,
    number_columns,
    repeats_down,
    starts_within,
)
from .pdf_text import LIST_MARKER, Line, Phrase, distance, make_lines

# Rules that are no more than this many points apart are taken to touch.
TOLERANCE = 2.5
FORMULA_OR_CODE = re.compile(r'^[=\u223c]|=$|^//|^/\*|" = |\ufffd')
# A column's left and right edges.
Column = tuple[float, float]


class Rule(NamedTuple):
    """A horizontal line at the height `at`, or a vertical one at that distance from the left."""

    at: float
    start: float
    end: float

    def covers(self, position: float) -> bool:
        return self.start - TOLERANCE <= position <= self.end + TOLERANCE


@dataclass
class Fragment:
    """What may be a table, or the part of one that is on one page."""

    rows: list[Row]
    columns: list[Column]
    lines: list[Line]
    is_ruled: bool


def middle(phrase: Phrase) -> tuple[float, float]:
    return (phrase.left + phrase.right) / 2, phrase.baseline - 0.3 * phrase.size


def find_grids(across: list[Rule], down: list[Rule]) -> list[tuple[list[Rule], list[Rule]]]:
    """The horizontal and the vertical rules of each set that touch each other, smallest first."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for rule in down:
        touched = {other for other in across if other.covers(rule.at) and rule.covers(other.at)}
        met = [group for group in groups if group[0] & touched]
        groups = [group for group in groups if not group[0] & touched]
        verticals = [rule, *(other for group in met for other in group[1])]
        groups.append((touched.union(*(group[0] for group in met)), verticals))
    grids = [(sorted(rules), verticals) for rules, verticals in groups if len(rules) >= 2]
    return sorted(grids, key=lambda grid: grid[0][-1].at - grid[0][0].at)


def grid_edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Where the rules lie, and where the crossing rules end on a side that has no border."""
    edges = sorted({rule.at for rule in rules})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [start] * (start < edges[0] - 5) + edges + [end] * (end > edges[-1] + 5)


def merged_cells(
    across: list[Rule], down: list[Rule], xs: list[float], ys: list[float]
) -> list[list[tuple[int, int]]]:
    """The row and column of each place in each cell of a grid, top left first."""
    walls, ceilings = defaultdict(list), defaultdict(list)
    for rule in down:
        walls[rule.at].append(rule)
    for rule in across:
        ceilings[rule.at].append(rule)
    owners: dict[tuple[int, int], tuple[int, int]] = {}
    cells = defaultdict(list)
    for row, (top, bottom) in enumerate(pairwise(ys)):
        for column, (left, right) in enumerate(pairwise(xs)):
            owner = row, column
            if column and not any(rule.covers((top + bottom) / 2) for rule in walls[left]):
                owner = owners[row, column - 1]
            elif row and not any(rule.covers((left + right) / 2) for rule in ceilings[top]):
                owner = owners[row - 1, column]
            owners[row, column] = owner
            cells[owner].append((row, column))
    return list(cells.values())


def ruled_fragment(across: list[Rule], down: list[Rule], lines: list[Line]) -> Fragment | None:
    """The table that a grid of rules makes of the text inside it."""
    xs, ys = grid_edges(down, across), grid_edges(across, down)
    places: dict[tuple[int, int], list[Phrase]] = defaultdict(list)
    for phrase in (phrase for line in lines for phrase in line.phrases):
        x, y = middle(phrase)
        if xs[0] < x < xs[-1] and ys[0] < y < ys[-1]:
            places[bisect(ys, y) - 1, bisect(xs, x) - 1].append(phrase)
    # A box has one column, and the grid of a chart is mostly empty.
    if len(xs) < 3 or 8 * len(places) < (len(xs) - 1) * (len(ys) - 1):
        return None
    page = lines[0].page
    inside = make_lines((phrase for phrases in places.values() for phrase in phrases), page)
    # Numbers side by side in one cell mean that not every column has a rule.
    crowded = sum(
        is_number(b.text) and a.baseline == b.baseline and b.left - a.right > 0.4 * b.size
        for phrases in places.values()
        for a, b in pairwise(phrases)
    )
    if 3 * crowded > len(inside):
        return None
    columns = list(pairwise(xs))
    rows = [[""] * len(columns) for _ in ys[1:]]
    for cell in merged_cells(across, down, xs, ys):
        filled = [place for place in cell if place in places]
        phrases = [phrase for place in filled for phrase in places[place]]
        # A rule that is left out between values does not merge them.
        is_merged = len(filled) < 2 or not (
            any(is_amount(phrase.text) for phrase in phrases) or len(filled) == len(cell) > 2
        )
        for part in [cell] if is_merged else [[place] for place in filled]:
            text = ""
            for line in make_lines((it for place in part for it in places.get(place, ())), page):
                text = join_cell(text, line.text)
            top, left = part[0]
            for row, column in part:
                if column == left and (row == top or repeats_down(text, left)):
                    rows[row][column] = text
    split = []
    for index, row_cells in enumerate(rows):
        band = (it for column in range(len(columns)) for it in places.get((index, column), ()))
        split += split_band(make_lines(band, page), columns, len(rows)) or [row_cells]
    return Fragment([row for row in split if any(row)], columns, inside, is_ruled=True)


def split_band(lines: list[Line], columns: list[Column], band_count: int) -> list[Row] | None:
    """The rows between two horizontal rules, if there are several with no rule between them."""
    if len(lines) < 2:
        return None
    cells = [place(line, columns) for line in lines]
    labelled = [row for row in cells if row[0] and any(row[1:])]
    has_values = any(sum(map(is_amount, column)) >= 2 for column in zip(*labelled, strict=True))
    short = sum(row[0].count(" ") < 3 and not row[0][0].islower() for row in labelled)
    if has_values or (band_count <= 3 and short >= max(4, 0.7 * len(cells))):
        return group_rows(lines, columns, [])
    return None


def overlapped(phrase: Phrase, columns: list[Column]) -> list[int]:
    return [index for index, column in enumerate(columns) if phrase.overlaps(*column)]


def place(line: Line, columns: list[Column]) -> Row:
    """A line's text by column. A phrase that spans columns goes in the first."""
    row = [""] * len(columns)
    for phrase in line.phrases:
        x = middle(phrase)[0]
        found = overlapped(phrase, columns) or [
            min(range(len(columns)), key=lambda index: abs(sum(columns[index]) / 2 - x))
        ]
        row[found[0]] = f"{row[found[0]]} {phrase.text}".strip()
    return row


def find_columns(lines: list[Line]) -> list[Column]:
    """The columns that the phrases of some lines stand in."""
    columns: list[Column] = []
    # The fullest lines go first, and the body before the header, so that a phrase that spans
    # columns finds them there already and does not fuse them.
    for line in sorted(lines, key=lambda line: (-len(line.phrases), -line.baseline)):
        for phrase in line.phrases:
            found = overlapped(phrase, columns)
            if not found:
                columns = sorted([*columns, (phrase.left, phrase.right)])
            elif len(found) == 1:
                left, right = columns[found[0]]
                columns[found[0]] = min(left, phrase.left), max(right, phrase.right)
    spans = [[overlapped(phrase, columns) for phrase in line.phrases] for line in lines]
    alone = [
        {number for number, found in enumerate(spans) if [index] in found}
        for index in range(len(columns))
    ]
    amounts = [any(is_amount(phrase.text) for phrase in line.phrases) for line in lines]
    header_end = amounts.index(True) if True in amounts[:5] else 1
    merged = columns[:1]
    for index in range(1, len(columns)):
        a, b = alone[index - 1], alone[index]
        bridges = sum(index - 1 in found and index in found for line in spans for found in line)
        # A header that is aligned left can miss the numbers under it that are aligned right.
        is_stray_header = not a & b and min(max(a, default=0), max(b, default=0)) < header_end
        if bridges > len(a & b) or (is_stray_header and merged[-1] == columns[index - 1]):
            merged[-1] = merged[-1][0], columns[index][1]
        else:
            merged.append(columns[index])
    return merged


def group_rows(lines: list[Line], columns: list[Column], dividers: list[Rule]) -> list[Row]:
    """The rows that lines make, where a cell can wrap over several lines."""
    cells = [place(line, columns) for line in lines]
    numeric = number_columns(cells)
    # Each row has one key line: the one with its numbers, or else with its first cell.
    keys = [
        index
        for index, row in enumerate(cells)
        if (any(is_number(row[it]) for it in numeric) if numeric else row[0] and any(row[1:]))
    ]
    gaps = [distance(above, line) for above, line in pairwise(lines)]
    centers = [sum(column) / 2 for column in columns]
    heights = [it.at for it in dividers if it.covers(centers[0]) or it.covers(centers[-1])]
    divided = [any(a.baseline < y < b.baseline for y in heights) for a, b in pairwise(lines)]
    row_gap = median([max(gaps[a:b]) for a, b in pairwise(keys)] or [0])
    has_padding = any(0.8 < gap < row_gap - 0.06 for gap in gaps[1:])
    starts_on_key = not any(starts_within(cell) for index in keys for cell in cells[index])
    is_top_aligned = starts_on_key and min(gaps, default=1) > 0.8
    divided_keys = sum(any(divided[a:b]) for a, b in pairwise(keys))
    is_banded = divided_keys >= max(2, 0.8 * (len(keys) - 1))
    body = next((index for index, row in enumerate(cells) if any(map(is_amount, row))), 0)

    def continues(row: Row, index: int) -> bool:
        """Whether the line at `index` belongs to the row above it."""
        below, gap = cells[index], gaps[index - 1]
        shared = [(a, b) for a, b in zip(row, below, strict=True) if a and b]
        spans = any(len(overlapped(it, columns)) > 1 for it in lines[index - 1].phrases)
        is_restyled = lines[index - 1].is_bold != lines[index].is_bold
        if divided[index - 1] or (index <= body and (spans or (is_restyled and gap > 0.8))):
            return False
        if index < body and gap < 1.45 and not (row[0] and below[0]) and any(below[1:]):
            return True
        if any(is_number(a) and is_number(b) for a, b in shared):
            return False
        if gap < 0.8 or is_banded:
            return True
        if gap > 1.6 or row[0].endswith(":") or (all(row) and all(below)):
            return False
        if has_padding:
            return gap < row_gap - 0.06
        # The lines are evenly spaced, so only their words can tell.
        if row[0] and below[0]:
            is_whole = any(row[1:]) and any(below[1:])
            return not is_whole and starts_within(below[0]) and not starts_within(row[0])
        if below[0]:
            return not any(map(is_number, row)) and any(starts_within(b) for _, b in shared)
        if index in keys:
            return not any(map(is_amount, row[1:])) and any(starts_within(b) for _, b in shared)
        # Cells that are centered vertically stand half a line below the first line of their row.
        if index < len(gaps) and gaps[index] < 0.8:
            return not row[0]
        following = zip(below, cells[index + 1], strict=True) if index + 1 < len(cells) else ()
        opens_row = any(a[:1].isupper() and starts_within(b) for a, b in following)
        return bool(shared) and not (opens_row and not is_top_aligned)

    rows = cells[:1]
    for index in range(1, len(lines)):
        if continues(rows[-1], index):
            rows[-1] = [join_cell(a, b) for a, b in zip(rows[-1], cells[index], strict=True)]
        else:
            rows.append(cells[index])
    return rows


def widen_headers(line: Line, columns: list[Column], dividers: list[Rule]) -> None:
    """Stretches each header that is centered over several columns to cover them all."""
    if any(is_amount(phrase.text) for phrase in line.phrases):
        return
    headers = [phrase for phrase in line.phrases if phrase.left > columns[0][1]]
    step = (len(columns) - 1) // max(len(headers), 1)
    for index, phrase in enumerate(headers):
        x = middle(phrase)[0]
        # A header's extent is that of a short rule under it, or an equal share of the columns.
        extents = [
            (rule.start, rule.end)
            for rule in dividers
            if 0 < rule.at - line.baseline < line.size and rule.start > columns[0][1]
        ]
        if len(headers) > 1 and step > 1 and step * len(headers) == len(columns) - 1:
            extents.append((columns[1 + index * step][0], columns[(index + 1) * step][1]))
        for left, right in extents:
            is_own = sum(other.overlaps(left, right) for other in headers) == 1
            if is_own and abs((left + right) / 2 - x) < 1.5 * line.size:
                phrase.left, phrase.right = min(left, phrase.left), max(right, phrase.right)


def ends_run(run: list[Line], line: Line) -> bool:
    """Whether `line` cannot be in the same table as the lines above it."""
    full = [other for other in run[-12:] if len(other.phrases) > 1]
    gap = distance(run[-1], line)
    usual = median([distance(a, b) for a, b in pairwise(run[-8:])] or [1.8])
    if not full or gap > max(3.2, 1.5 * usual) or CAPTION.match(line.text):
        return True
    if line.size > (1.05 if gap > 1.9 else 1.14) * max(other.size for other in full):
        return True
    fullest = max(reversed(full), key=lambda other: len(other.phrases))
    columns = [(phrase.left, phrase.right) for phrase in fullest.phrases]
    spans = any(len(overlapped(phrase, columns)) > 1 for phrase in line.phrases)
    if len(line.phrases) == 1:
        return spans and line.right - line.left > 0.5 * (fullest.right - fullest.left)
    is_after_break = gap > max(1.9, 1.4 * usual) or (len(run[-1].phrases) == 1 and gap > 1.3)
    amounts = [(it.left, it.right) for it in full[-1].phrases if is_amount(it.text)]
    is_header = not any(is_amount(it.text) for it in line.phrases) and any(
        overlapped(it, amounts) and len(it.text) > 3 for it in line.phrases
    )
    outgrows_pairs = len(columns) == 2 and len(line.phrases) > 3
    return is_after_break and (spans or is_header or outgrows_pairs)


def is_wrapped(line: Line, neighbor: Line, columns: list[Column]) -> bool:
    """Whether a lone phrase just above or below a table is part of one of its cells."""
    found = overlapped(line.phrases[0], columns)
    if len(line.phrases) > 1 or len(found) != 1 or distance(line, neighbor) > 1.4:
        return False
    if abs(line.size - neighbor.size) > 0.5 or CAPTION.match(line.text):
        return False
    lower = max(line, neighbor, key=lambda other: other.baseline)
    is_unfinished = starts_within(lower.text) or (
        starts_within(line.text) and line.text[-1].isalnum()
    )
    return found != [0] or is_unfinished or distance(line, neighbor) < 0.8


def find_aligned(lines: list[Line], dividers: list[Rule]) -> list[Line | Fragment]:
    """The lines of a region, with each run that stands in columns replaced by a fragment."""
    items: list[Line | Fragment] = []
    start = 0
    while start < len(lines):
        if len(lines[start].phrases) < 2:
            items.append(lines[start])
            start += 1
            continue
        run = [lines[start]]
        for line in lines[start + 1 :]:
            if ends_run(run, line):
                break
            run.append(line)
        end = 1 + max(index for index, line in enumerate(run) if len(line.phrases) > 1)
        columns = find_columns(run[:end])
        while end < len(run) and is_wrapped(run[end], run[end - 1], columns):
            end += 1
        run = run[:end]
        start += end
        while items and isinstance(items[-1], Line) and is_wrapped(items[-1], run[0], columns):
            run.insert(0, items[-1])
            items.pop()
        widen_headers(run[0], columns, dividers)
        items.append(Fragment(group_rows(run, columns, dividers), columns, run, is_ruled=False))
    return items


def is_table(rows: list[Row], sample: Fragment, has_bold_header: bool) -> bool:
    """Whether rows with no grid are a table, and not a list, a formula, code or loose prose."""
    full = [row for row in rows if sum(map(bool, row)) >= 2]
    if all(LIST_MARKER.fullmatch(row[0]) or not row[0] for row in full) or 2 * len(full) < len(
        rows
    ):
        return False
    formulas = sum(any(map(FORMULA_OR_CODE.search, row)) for row in full)
    # Below its header, a table has few phrases that reach across columns.
    body = [line for line in sample.lines if len(line.phrases) > 1][1:]
    ragged = sum(
        any(len(overlapped(it, sample.columns)) > 1 for it in line.phrases) for line in body
    )
    density = sum(bool(cell) for row in full for cell in row) / (len(full) * len(rows[0]))
    if (
        4 * formulas > len(full)
        or 4 * ragged > len(body)
        or density < (0.4 if len(full) > 5 else 0.7)
    ):
        return False
    numbers = [sum(is_number(row[index]) for row in full) for index in number_columns(full) - {0}]
    if max(numbers, default=0) >= 2 or (numbers and has_bold_header):
        return len(full) >= 3 or len(rows[0]) >= 3
    phrases = [phrase for line in sample.lines for phrase in line.phrases]
    widths = Counter(round((it.right - it.left) / len(it.text), 1) for it in phrases)
    is_fixed_width = 2 * max(widths.values()) > len(phrases)
    is_wide = 2 * sum(sum(map(bool, row)) >= 3 for row in rows) > len(rows)
    is_running_text = len(full) < 8 and any(starts_within(row[0]) for row in full)
    if len(full) < 3 or is_fixed_width:
        return False
    return has_bold_header or (is_wide and not is_running_text)
