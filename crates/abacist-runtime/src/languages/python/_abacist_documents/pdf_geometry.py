"""Takes the phrases and the rules of a PDF's page from PDFium."""

from __future__ import annotations

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from .content import (
    clean,
    is_number,
)
from .pdf_tables import (
    TOLERANCE,
    Rule,
)
from .pdf_text import (
    Phrase,
)

# More than these on a page are a drawing, and comparing them all would be slow.
MOST_PATH_SEGMENTS = 200_000
MOST_RULES = 600
LEADER = re.compile(r"(?:[.·…] ?){3,}[.·…](?!\d)|(?:[.·…] ?){4,}")
# A rule that is typed, or the last dots of a leader.
FILLER = re.compile(r"[-=_ ]{5,}|\.( \.)*")
# A whole number with separators, which cannot be the end of one that is written as "1 234,50".
FORMATTED = re.compile(r"\d{1,2}([.,]\d+)+")
BOLD_FONT = re.compile(rb"bold|black|demi|medi(?!um)|cmbx|sfbx", re.I)
# PDFium gives 2 for a hyphen that ends a line. Word's bullets are in the private use area.
SUBSTITUTES = {0: "\ufffd", 2: "-", 0xAD: "-", 0xFFFE: "-", 0xF0B7: "•", 0xF0A7: "•"}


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
