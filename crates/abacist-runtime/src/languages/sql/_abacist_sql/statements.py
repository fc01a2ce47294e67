"""Splits a program into its statements, by DuckDB's own lexer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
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


def with_depth(statement: Statement) -> Iterator[tuple[Token, int]]:
    depth = 0
    for token in statement.tokens:
        depth -= token.text.startswith(")")
        yield token, depth
        depth += token.text.startswith("(")


def named_parts(statement: Statement) -> Iterator[tuple[int, str, str]]:
    """For each part of a `WITH` that only reads: its line, its name, and a query of its start."""
    text = statement.text
    if not re.match(rb"(?i)\s*with\b", text) or re.search(
        rb"(?i)\b(insert|update|delete|merge)\b", text
    ):
        return
    outermost = [token for token, depth in with_depth(statement) if depth == 0]
    names: list[Token] = []
    for before, token in pairwise(outermost):
        word = token.text.split()[0]
        if before.text.startswith(")") and word.upper() not in (",", "AS"):
            for name in names:
                word = name.text.split("\n")[0].split("--")[0].strip()
                query = f"{text[: token.start].decode()} SELECT * FROM {word} LIMIT 20"
                yield text.count(b"\n", 0, name.start) + 1, word, query
            return
        if (
            before.text.split()[0].upper() in ("WITH", "RECURSIVE", ",")
            and word.upper() != "RECURSIVE"
        ):
            names.append(token)
