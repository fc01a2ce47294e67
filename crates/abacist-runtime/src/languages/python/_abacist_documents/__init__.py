"""Extracts the tables and the passages of a PDF, Word or HTML document.

Each format has a reader, which turns the document's bytes into paragraphs and tables in reading
order. `content.assemble` makes the result from those.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from .content import DocumentError, assemble


def extract(kind: str, path: str) -> dict[str, Any]:
    """The tables, passages and notes of a document, or else a problem and a hint."""
    return extract_bytes(kind, Path(path).read_bytes())


def extract_bytes(kind: str, data: bytes) -> dict[str, Any]:
    # The readers are imported here so that a format loads only its own library.
    if kind == "pdf":
        from .pdf import read
    elif kind == "docx":
        from .word import read
    elif kind == "html":
        from .web import read
    else:
        raise ValueError(f"unknown kind of document: {kind}")
    try:
        return assemble(*read(data))
    except DocumentError as error:
        return {"problem": error.problem, "hint": error.hint}
    except MemoryError:
        return {"problem": "it is too large to read", "hint": "split it into smaller documents"}


def main() -> None:
    """Reads a document of the kind `sys.argv[1]` from stdin, and writes `document.json`."""
    result = extract_bytes(sys.argv[1], sys.stdin.buffer.read())
    with open("document.json", "w", encoding="utf-8", errors="replace") as file:
        json.dump(result, file, ensure_ascii=False)
