"""Arranges the text of PDF pages in lines, columns and paragraphs.

Coordinates are in points, from the top left of the page as it is held to read it. Distances are
mostly compared with the font's size, the em, so that they hold at any scale.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise

from .content import CAPTION, LONGEST_TITLE, Paragraph, is_number, superscript

BULLETS = "•◦▪■●○‣·∙"
LIST_MARKER = re.compile(rf"[-\u2013\u2014*{BULLETS}]|\(?(\d{{1,3}}|[a-z]|[ivx]+)[.)]|\[\w+\]")
PAGE_NUMBER = re.compile(
    r"(?:^\W{0,2}|\b(?:page|p\.|seite|p[aá]gina) ?|\s[|·\u2013-] )"
    r"(\d{1,4}|[ivx]{1,6})(?: ?(?:of|von|de|sur|/) ?\d+)?\W{0,2}$",
    re.I,
)
# Running headers and footers lie within this share of the page's height from its edge.
MARGIN = 0.16


@dataclass(slots=True)
class Phrase:
    """Words on one baseline with only ordinary spaces between them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool

    def overlaps(self, left: float, right: float) -> bool:
        return self.left < right and left < self.right

    def absorb(self, word: Phrase, widest_gap: float, *, has_space: bool) -> bool:
        """Adds `word` to the end of this phrase, if it follows closely on the same line."""
        size = max(self.size, word.size)
        gap, rise = (word.left - self.right) / size, (self.baseline - word.baseline) / size
        if gap < -0.5 or abs(rise) > 0.65:
            return False
        if gap < 0.4 and rise > 0.15 and word.size < 0.9 * size:
            self.text += superscript(word.text)
        elif gap < 0.4 and rise < -0.15 and self.size < 0.9 * size and len(self.text) < 4:
            # The phrase so far is the mark that a footnote begins with.
            self.text = f"{superscript(self.text)} {word.text}"
            self.size, self.baseline, self.is_bold = word.size, word.baseline, word.is_bold
        elif gap < widest_gap and abs(rise) < 0.42:
            self.text += " " * (has_space or gap > 0.25) + word.text
            self.is_bold &= word.is_bold
        else:
            return False
        self.right = word.right
        return True


class Line:
    """The phrases on one baseline, from left to right."""

    def __init__(self, phrases: list[Phrase], page: int) -> None:
        longest = max(phrases, key=lambda phrase: len(phrase.text))
        self.phrases = phrases
        self.page = page
        self.text = " ".join(phrase.text for phrase in phrases)
        self.left, self.right = phrases[0].left, phrases[-1].right
        self.baseline, self.size = longest.baseline, longest.size
        self.is_bold = all(phrase.is_bold for phrase in phrases)


def make_lines(phrases: Iterable[Phrase], page: int) -> list[Line]:
    groups: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.baseline):
        first = groups[-1][0] if groups else None
        if first and phrase.baseline - first.baseline < 0.42 * max(first.size, phrase.size):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return [Line(attach_signs(sorted(group, key=lambda it: it.left)), page) for group in groups]


def attach_signs(phrases: list[Phrase]) -> list[Phrase]:
    """Joins bullets, currency signs and closing brackets that are set apart to their text."""
    joined = phrases[:1]
    for phrase in phrases[1:]:
        last = joined[-1]
        is_value = is_number(phrase.text) or phrase.text in ("-", "\u2013", "\u2014")
        if last.text in ("$", "€", "£", "¥", "₹") and is_value:
            phrase.text = last.text + phrase.text
            joined[-1] = phrase
        elif last.text in BULLETS and len(joined) == 1:
            phrase.text, phrase.left = f"{last.text} {phrase.text}", last.left
            joined[-1] = phrase
        elif phrase.text in (")", "%", ")%") and phrase.left - last.right < phrase.size / 2:
            last.text += phrase.text
        # A raised mark that was drawn apart from its text is absorbed, and nothing else is.
        elif not last.absorb(phrase, widest_gap=-1, has_space=False):
            joined.append(phrase)
    return joined


def distance(first: Line, second: Line) -> float:
    """How far apart two lines' baselines are, in ems."""
    return abs(second.baseline - first.baseline) / min(first.size, second.size)


def running_key(line: Line) -> tuple[str, int]:
    """What a running header or footer has in common with those of nearby pages.

    That is the offset of its page number from the physical page, or else its text.
    """
    if len(line.phrases) <= 3:
        for phrase in reversed(line.phrases):
            if match := PAGE_NUMBER.search(phrase.text):
                return "", (int(match[1]) - line.page if match[1].isdecimal() else 0)
    return line.text, 0


def is_set_apart(edge: Line, inner: list[Line]) -> bool:
    """Whether a line is too far from the lines further in to be a row or header of their table."""
    if not inner:
        return True
    gap = distance(edge, inner[0])
    if len(edge.phrases) == 1:
        return gap > 1.5
    is_in_step = len(inner) > 1 and gap < 1.4 * distance(inner[0], inner[1])
    if is_in_step and len(inner[0].phrases) > 1:
        return False
    return gap > (2.6 if running_key(edge)[0] else 1.8)


def drop_running_lines(pages: list[list[Line]], heights: list[float]) -> list[list[Line]]:
    """Each page's lines without its running header, its running footer and its number."""
    edges = [
        [line for line in lines[:3] + lines[-3:] if not MARGIN < line.baseline / end < 1 - MARGIN]
        for lines, end in zip(pages, heights, strict=True)
    ]

    def repeats(line: Line, nearby: list[list[Line]]) -> bool:
        return any(
            abs(other.baseline - line.baseline) < 2 and running_key(other) == running_key(line)
            for lines in nearby
            for other in lines
        )

    def is_running(line: Line, index: int) -> bool:
        if line not in edges[index]:
            return False
        if PAGE_NUMBER.match(line.text) or repeats(line, edges[max(index - 2, 0) : index]):
            return True
        # A title that is repeated on the following pages is kept where it first appears.
        is_title = len(line.phrases) == 1 and line.baseline < heights[index] / 2
        if is_title and running_key(line)[0] and (index == 0 or line.is_bold):
            return False
        return repeats(line, edges[index + 1 : index + 3])

    kept = []
    for index, lines in enumerate(pages):
        # The footer is taken off the reversed lines, and then the header off the lines in order.
        for _ in ("footer", "header"):
            lines = lines[::-1]
            for count in range(min(3, len(lines)), 0, -1):
                is_apart = is_set_apart(lines[count - 1], lines[count:])
                if is_apart and all(is_running(line, index) for line in lines[:count]):
                    lines = lines[count:]
                    break
        kept.append(lines)
    return kept


def is_prose(phrase: Phrase) -> bool:
    return phrase.text.count(" ") >= 3 and phrase.right - phrase.left > 9 * phrase.size


def is_prose_column(sides: list[list[Phrase]]) -> bool:
    """Whether the parts of some lines on one side of a gutter hold running text."""
    prose = [side[0].text for side in sides if side and all(map(is_prose, side))]
    # Lines of running text mostly start within a sentence, and cells do not.
    within = sum(not text[0].isupper() and not text[0].isdigit() for text in prose)
    return len(prose) >= 3 and 3 * within >= len(prose) and 4 * len(prose) >= sum(map(bool, sides))


def split_columns(lines: list[Line], depth: int = 0) -> list[list[Line]]:
    """A page's lines as regions in reading order, where a column of prose is a region."""
    starts = Counter(round(it.left) for line in lines for it in line.phrases if is_prose(it))
    margin = min((line.left for line in lines), default=0)
    for start, count in starts.most_common(4) if depth < 6 else ():
        if count < 3 or start < margin + 60:
            continue
        gutter = start - 3
        end = 0
        crossed = [any(it.overlaps(gutter - 1, gutter) for it in line.phrases) for line in lines]
        for is_crossed, group in groupby(crossed):
            begin, end = end, end + len(list(group))
            run = lines[begin:end]
            left = [[it for it in line.phrases if it.left < gutter] for line in run]
            right = [[it for it in line.phrases if it.left >= gutter] for line in run]
            if is_crossed or not is_prose_column(left) or not is_prose_column(right):
                continue
            columns = [
                make_lines((it for side in sides for it in side), run[0].page)
                for sides in (left, right)
            ]
            parts = (lines[:begin], *columns, lines[end:])
            return [region for part in parts for region in split_columns(part, depth + 1)]
    return [lines] if lines else []


class Typography:
    """The habits of a document's body text, against which headings and paragraphs stand out."""

    def __init__(self, lines: list[Line]) -> None:
        sizes: Counter[float] = Counter()
        spacings: Counter[float] = Counter()
        for line in lines:
            sizes[round(line.size, 1)] += len(line.text)
        for above, line in pairwise(lines):
            if line.text[0].islower() and 1 < distance(above, line) < 2.5:
                spacings[round(distance(above, line), 1)] += 1
        self.size = sizes.most_common(1)[0][0] if sizes else 10.0
        self.spacing = spacings.most_common(1)[0][0] if spacings else 1.2
        words = (word for line in lines if "-" in line.text for word in line.text.lower().split())
        # The words that have a hyphen of their own, which stays at the end of a line.
        self.compounds = {word.strip(".,;:()") for word in words if "-" in word}

    def continues(self, above: Line, line: Line) -> bool:
        """Whether `line` is in the same paragraph as the line before it."""
        if above.page != line.page or abs(above.size - line.size) > 0.1 * line.size:
            return False
        if line.baseline < above.baseline:
            return line.text[0].islower()
        if distance(above, line) > self.spacing + 0.22:
            return False
        if line.text[0].islower() and not LIST_MARKER.fullmatch(line.text.split()[0]):
            return True
        if above.is_bold != line.is_bold or LIST_MARKER.fullmatch(line.text.split()[0]):
            return False
        is_short = above.right < line.right - 4 * line.size
        return not (above.text[-1] in ".!?:" and (is_short or line.left > above.left + line.size))

    def join(self, lines: list[Line]) -> str:
        """The lines' text, with the words that were broken at their ends mended."""
        pieces = [lines[0].text]
        for above, line in pairwise(lines):
            head, tail = above.text.split()[-1], line.text.split()[0]
            if len(head) < 2 or not head.endswith("-"):
                pieces.append(" ")
            elif head[-2].isalpha() and tail[0].islower():
                is_compound = (head + tail).lower().strip(".,;:()") in self.compounds
                pieces[-1] = pieces[-1] if is_compound else pieces[-1][:-1]
            pieces.append(line.text)
        return "".join(pieces)

    def paragraphs(self, lines: list[Line]) -> list[Paragraph]:
        groups: list[list[Line]] = []
        for line in lines:
            if groups and self.continues(groups[-1][-1], line):
                groups[-1].append(line)
            else:
                groups.append([line])
        paragraphs = []
        for group in groups:
            first, text = group[0], self.join(group)
            is_bold = first.is_bold and first.size > 0.95 * self.size and not text.endswith(".")
            stands_out = is_bold or first.size > 1.14 * self.size
            is_label = len(text) <= LONGEST_TITLE and re.search(r"[^\W\d]{2}", text)
            is_heading = stands_out and is_label and not CAPTION.match(text)
            paragraphs.append(Paragraph(text, first.page, "heading" if is_heading else "body"))
        return paragraphs
