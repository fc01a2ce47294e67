"""Reads a Word document (.docx), which is a ZIP archive of XML parts.

Elements are matched by their local names, which the transitional and strict formats share.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, Literal

from lxml import etree

from .content import (
    Block,
    Cell,
    DocumentError,
    Paragraph,
    clean,
    damaged,
    encrypted,
    superscript,
    table_or_text,
)

Element = Any

# A parsed part takes about ten times its size in memory.
LARGEST_PART = 64 << 20
# Encrypted documents and the older .doc format are both OLE compound files.
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Tracked deletions, the second copy of a drawing that is for older programs, and formatting.
SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
CHARACTERS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}


def name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, key: str) -> str:
    """An attribute in the element's own namespace, or "" if it is absent."""
    return str(element.get(element.tag.rpartition("}")[0] + "}" + key, ""))


def properties(element: Element, holder: str) -> dict[str, str]:
    """The value of each property in the child `holder`, such as a paragraph's "pPr"."""
    return {
        name(child): attribute(child, "val")
        for parent in element.iterchildren("{*}" + holder)
        for child in parent
    }


def count(value: str) -> int:
    return int(value) if re.fullmatch("[0-9]{1,9}", value) else 0


def children(element: Element, *names: str) -> Iterator[Element]:
    """The children with these names, even if wrapped in content controls or tracked insertions."""
    for child in element:
        if name(child) in names:
            yield child
        elif name(child) not in SKIPPED:
            yield from children(child, *names)


class Package:
    """The parts of a document."""

    def __init__(self, data: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(data))

    def parse(self, path: str) -> Element:
        with self.archive.open(path) as part:
            xml = part.read(LARGEST_PART + 1)
        if len(xml) > LARGEST_PART:
            raise DocumentError("it is too large to read", "split it into smaller documents")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(xml, parser)

    def related(self, path: str) -> dict[str, str]:
        """The paths of the parts that the part at `path` refers to, by type, such as "styles"."""
        folder, file = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", file + ".rels")
        present = set(self.archive.namelist())
        found = {}
        for relation in self.parse(listing) if listing in present else ():
            target = posixpath.normpath(posixpath.join(folder, relation.get("Target", "")))
            if target.lstrip("/") in present:
                found[relation.get("Type", "").rpartition("/")[2]] = target.lstrip("/")
        return found


class Reader:
    def __init__(self, package: Package) -> None:
        path = package.related("")["officeDocument"]
        self.document = package.parse(path)
        if name(self.document) != "document":
            raise DocumentError("it is not a Word document", "give it the extension of its format")
        # Word marks where pages began when it last saved. Without that, pages are not known.
        self.has_pages = self.document.find(".//{*}lastRenderedPageBreak") is not None
        self.page = 1
        self.roles: dict[str, Literal["heading", "caption"]] = {}
        self.raised_styles: set[str] = set()
        # The footnotes and endnotes that no text has referred to yet, by their kind and id.
        self.footnotes: dict[tuple[str, str], Element] = {}
        self.footnote_count = 0
        # Footnotes and text boxes, which wait for the end of the paragraph or table they are in.
        self.asides: list[Block] = []
        parts = package.related(path)
        if "styles" in parts:
            self.read_styles(package.parse(parts["styles"]))
        for kind in ("footnote", "endnote"):
            for note in package.parse(parts[kind + "s"]) if kind + "s" in parts else ():
                self.footnotes[kind + "Reference", attribute(note, "id")] = note

    def read_styles(self, styles: Element) -> None:
        for style in styles.iterchildren("{*}style"):
            key = attribute(style, "styleId")
            # Ids are translated in some languages, but the names of built-in styles are not.
            label = "".join(attribute(child, "val") for child in style.iterchildren("{*}name"))
            level = properties(style, "pPr").get("outlineLvl", "9")
            if re.fullmatch(r"title|heading \d", label, re.I) or level != "9":
                self.roles[key] = "heading"
            elif label.lower() == "caption":
                self.roles[key] = "caption"
            if properties(style, "rPr").get("vertAlign") == "superscript":
                self.raised_styles.add(key)

    def known(self, page: int) -> int | None:
        return page if self.has_pages else None

    def blocks(self, container: Element) -> list[Block]:
        """What is in a body, a footnote or a text box, each block followed by its asides."""
        waiting, self.asides = self.asides, []
        blocks: list[Block] = []
        for child in children(container, "p", "tbl"):
            blocks += self.block(child)
            blocks += self.asides
            self.asides = []
        self.asides = waiting
        return blocks

    def block(self, element: Element) -> list[Block]:
        return self.table(element) if name(element) == "tbl" else self.paragraph(element)

    def paragraph(self, element: Element) -> list[Block]:
        """The paragraph's text, as one block for each page that it is on."""
        style = properties(element, "pPr")
        role = self.roles.get(style.get("pStyle", ""))
        if style.get("outlineLvl", "9") != "9":
            role = "heading"
        pages: dict[int, list[str]] = {}
        for text in self.inline(element):
            pages.setdefault(self.page, []).append(text)
        texts = {page: clean("".join(pieces)) for page, pieces in pages.items()}
        return [
            Paragraph(text, self.known(page), role or "body")
            for page, text in texts.items()
            if text
        ]

    def inline(self, element: Element) -> Iterator[str]:
        """The pieces of text in `element`. As it goes, it counts pages and collects asides."""
        for child in element:
            tag = name(child)
            if tag == "t":
                yield child.text or ""
            elif tag == "r":
                style = properties(child, "rPr")
                if style.get("vanish") in ("", "1", "true", "on"):
                    continue
                is_raised = style.get("vertAlign") == "superscript"
                if is_raised or style.get("rStyle") in self.raised_styles:
                    yield from map(superscript, self.inline(child))
                else:
                    yield from self.inline(child)
            elif tag in CHARACTERS:
                yield CHARACTERS[tag]
            elif tag == "lastRenderedPageBreak":
                self.page += 1
            elif tag in ("footnoteReference", "endnoteReference"):
                yield self.footnote(tag, attribute(child, "id"))
            elif tag == "txbxContent":
                self.aside(child)
            elif tag not in SKIPPED:
                yield from self.inline(child)

    def aside(self, container: Element) -> list[Block]:
        page = self.page
        blocks = self.blocks(container)
        self.page = page
        self.asides += blocks
        return blocks

    def footnote(self, kind: str, key: str) -> str:
        """Adds a footnote to the asides, and returns the mark that refers to it."""
        note = self.footnotes.pop((kind, key), None)
        if note is None:
            return ""
        self.footnote_count += 1
        mark = superscript(str(self.footnote_count))
        blocks = self.aside(note)
        if blocks and isinstance(blocks[0], Paragraph):
            blocks[0].text = f"{mark} {blocks[0].text}"
        return mark

    def table(self, element: Element) -> list[Block]:
        rows: list[list[Cell]] = []
        pages = []
        above: dict[int, Cell] = {}
        for row in children(element, "tr"):
            if "del" in properties(row, "trPr"):
                continue
            cells, above = self.row(row, above)
            rows.append(cells)
            texts = (part for cell in cells for part in cell.blocks if isinstance(part, Paragraph))
            pages.append(next((text.page for text in texts), self.known(self.page)))
        if element.find("{*}tr/{*}tc/{*}tbl") is not None:
            return [block for cells in rows for cell in cells for block in cell.blocks]
        return table_or_text(rows, pages)

    def row(self, row: Element, above: dict[int, Cell]) -> tuple[list[Cell], dict[int, Cell]]:
        """The cells that start in a row, and by column those that the next row can continue."""
        column = count(properties(row, "trPr").get("gridBefore", ""))
        cells = [Cell(colspan=column)] if column else []
        by_column = {}
        first_page = last_page = self.page
        for element in children(row, "tc"):
            # Word can mark one page break in every cell of the row that it falls in.
            self.page = first_page
            blocks = [part for child in children(element, "p", "tbl") for part in self.block(child)]
            last_page = max(last_page, self.page)
            style = properties(element, "tcPr")
            cell = Cell(blocks, count(style.get("gridSpan", "")) or 1)
            if style.get("vMerge") in ("", "continue") and column in above:
                cell = above[column]
                cell.rowspan += 1
            else:
                cells.append(cell)
            by_column[column] = cell
            column += cell.colspan
        self.page = last_page
        return cells, by_column


def read(data: bytes) -> tuple[list[Block], list[str]]:
    """The blocks of a document, and notes for the user."""
    if data.startswith(OLE_SIGNATURE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise encrypted()
        raise DocumentError("it is in Word's older .doc format", "save a copy as .docx")
    try:
        reader = Reader(Package(data))
    except (zipfile.BadZipFile, zlib.error, etree.LxmlError) as error:
        raise damaged() from error
    except (KeyError, EOFError, ValueError, OSError, RuntimeError) as error:
        # These are what a missing part, a bad offset and an unknown compression raise.
        raise damaged() from error
    blocks = reader.blocks(reader.document)
    if not blocks and reader.document.find(".//{*}blip") is not None:
        raise DocumentError("it is a scan with no text", "run OCR on its pictures first")
    notes = []
    if reader.document.find(".//{*}altChunk") is not None:
        notes.append("it embeds another document, which is not read")
    return blocks, notes
