"""The strict policy's check. It gives the model quick, precise feedback, and guards nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

from _abacist.channel import Finding
from _abacist.conduct import is_outside
from _abacist.policy import ABSURD_COUNT

from .statements import Statement, with_depth

# Functions that run text as code.
EVALUATORS = ("json_execute_serialized_sql", "query")
GENERATORS = ("generate_series", "range", "repeat")
# The first text outside any bracket is the file that these use.
FILE_STATEMENTS = ("ATTACH", "COPY", "EXPORT")
ADDRESS = re.compile(r"[a-z0-9]+://|md:")
QUERY_START = re.compile(r"(?i)(select|with|from|values)\b")


def check(connection: Any, statement: Statement, allowed: Collection[str]) -> Iterator[Finding]:
    kind = connection.extract_statements(statement.text.decode())[-1].type.name
    if kind == "LOAD" and (extension := statement.tokens[-1].text.strip("'\"")) not in allowed:
        yield "import", extension, statement.line
    if kind in FILE_STATEMENTS:
        yield from ((*found, statement.line) for found in check_file(statement))
    for start, query in queries_in(statement, is_query=kind == "SELECT"):
        tree = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchone()[0]
        for node in walk(json.loads(tree)):
            place = node.get("function", node).get("query_location", 0)
            at = start + (place if place < len(statement.text) else statement.line)
            line = max(statement.text.count(b"\n", 0, at) + 1, statement.line)
            yield from ((*found, line) for found in check_node(node))


def check_file(statement: Statement) -> Iterator[tuple[str, str]]:
    outermost = [token for token, depth in with_depth(statement) if depth == 0]
    for before, token in pairwise(outermost):
        if token.kind == "string_const":
            path = token.text.split("'")[1 if "'" in token.text else 0]
            if ADDRESS.match(path):
                yield "network", path
            elif is_outside(path) and before.text.upper() != "FROM":
                yield "write", path
            return


def queries_in(statement: Statement, *, is_query: bool) -> Iterator[tuple[int, str]]:
    """DuckDB gives the tree of a query alone, so those inside other statements are cut out."""
    if is_query:
        yield 0, statement.text.decode()
        return
    tokens, end = list(with_depth(statement)), 0
    for index, (token, depth) in enumerate(tokens):
        if token.start >= end and token.kind == "keyword" and QUERY_START.match(token.text):
            closing = (later.start for later, level in tokens[index:] if level < depth)
            end = next(closing, len(statement.text))
            yield token.start, statement.text[token.start : end].decode()


def walk(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from walk(child)


def check_node(node: dict[str, Any]) -> Iterator[tuple[str, object]]:
    kind = node.get("type")
    if kind == "BASE_TABLE" and ADDRESS.match(node["table_name"]):
        yield "network", node["table_name"]
    elif kind == "TABLE_FUNCTION":
        if (name := node["function"].get("function_name", "").lower()) in EVALUATORS:
            yield "eval", name
        texts = (part["value"] for part in walk(node) if isinstance(part.get("value"), str))
        if name.startswith("read_") or name.endswith("_scan"):
            yield from (("network", text) for text in texts if ADDRESS.match(text))
    elif kind == "FUNCTION" and node["function_name"] in GENERATORS:
        # With a step, the bounds say little.
        sizes = [size(child) for child in node["children"] if len(node["children"]) < 3]
        if (count := max(sizes, default=0)) >= ABSURD_COUNT:
            yield "allocation", count
    elif kind == "RECURSIVE_CTE_NODE" and node["union_all"] and never_stops(node["right"]):
        yield "endless_loop", ""


def size(node: dict[str, Any]) -> float:
    value = node.get("child", node).get("value", {})
    number = value.get("value") if isinstance(value, dict) else None
    return number if isinstance(number, (int, float)) else 0


def never_stops(step: dict[str, Any]) -> bool:
    has_a_test = any(step.get(clause) for clause in ("where_clause", "having", "qualify"))
    return not has_a_test and step.get("from_table", {}).get("type") == "BASE_TABLE"
