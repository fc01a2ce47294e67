"""Splits a program into its statements, by DuckDB's own lexer."""

from __future__ import annotations

from typing import NamedTuple

import duckdb


class Token(NamedTuple):
    # In bytes, within its statement's `text`.
    start: int
    kind: str
    # It runs to the next token, and so takes in any comment.
    text: str


class Statement(NamedTuple):
    line: int
    # It starts with as many line breaks as came before it, so that errors have the program's lines.
    text: bytes
    tokens: list[Token]


def split(source: str) -> list[Statement]:
    whole = source.encode()
    found = duckdb.tokenize(source)
    ends = [*(start for start, _ in found[1:]), len(whole)]
    statements, first = [], 0
    for index, (start, _) in enumerate([*found, (len(whole), None)]):
        if whole[start : start + 1] not in (b";", b""):
            continue
        if first < index:
            begin = found[first][0]
            breaks = whole.count(b"\n", 0, begin)
            tokens = [
                Token(at - begin + breaks, kind.name, whole[at:end].decode().strip())
                for (at, kind), end in zip(found[first:index], ends[first:index], strict=True)
            ]
            statements.append(Statement(breaks + 1, b"\n" * breaks + whole[begin:start], tokens))
        first = index + 1
    return statements
