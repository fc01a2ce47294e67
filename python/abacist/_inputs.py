"""Paths and DataFrames as uploads. A DataFrame travels as Parquet, since CSV has no types."""

from __future__ import annotations

import io
import os
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias
from urllib.parse import quote

from ._errors import Error, optional
from ._folders import folder_of
from ._http import Http


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class PandasTable(Protocol):
    """pandas' stubs leave out its Arrow interface."""

    @property
    def iloc(self) -> Any: ...


@dataclass
class Variable:
    """A table that must replace a session's variable, even if the session was given it before."""

    table: object


Input: TypeAlias = str | os.PathLike[str] | PandasTable | ArrowTable
Files: TypeAlias = Input | Sequence[Input] | Mapping[str, Input]
NamedFiles: TypeAlias = list[tuple[str | None, object]]


def named_files(files: Files) -> NamedFiles:
    if isinstance(files, Mapping):
        return list(files.items())
    return [(None, one) for one in (files if isinstance(files, list | tuple) else [files])]


@contextmanager
def uploaded(http: Http, named: NamedFiles) -> Iterator[dict[str, Any]]:
    """Gives a request's fields for these files, and deletes the uploads after it.

    A session keeps its own copies.
    """
    with ExitStack() as cleanup:

        def upload(name: str | None, given: object) -> str:
            file_name, content = opened(name, given)
            with content:
                query = quote(os.fsencode(file_name), safe="")
                upload_id: str = http.post(f"/v1/files?name={query}", content)["id"]
            cleanup.callback(delete, http, upload_id)
            return upload_id

        uploads, folders = [], {}
        for name, given in named:
            if folder := folder_of(given):
                ids = {within: upload(name, path) for within, path in folder.files.items()}
                folders[name or folder.name] = ids
            else:
                uploads.append(f"{name}={upload(name, given)}" if name else upload(name, given))
        yield {"files": uploads, "folders": folders} if folders else {"files": uploads}


def delete(http: Http, upload: str) -> None:
    # This must hide neither the answer nor the error that came before it.
    with suppress(Error):
        http.send("DELETE", f"/v1/files/{upload}")


def opened(name: str | None, given: object) -> tuple[str, IO[bytes]]:
    if name is not None and not (isinstance(name, str) and name.isidentifier()):
        raise Error("usage", f"{name!r} is no name for a table", "use letters, digits and _")
    if not isinstance(given, str | os.PathLike):
        return f"{name or 'data'}.parquet", parquet(given)
    path = Path(given)
    try:
        return path.name, path.open("rb")
    except OSError as why:
        raise Error("usage", f"cannot read {path}: {why.strerror}") from why


def parquet(given: Any) -> IO[bytes]:
    # A session ignores a file that it has already, so this makes each such file a new one.
    marks = {"abacist": secrets.token_hex(8)} if isinstance(given, Variable) else None
    given = given.table if marks else given
    pandas = sys.modules.get("pandas")
    is_pandas = pandas is not None and isinstance(given, pandas.DataFrame | pandas.Series)
    if not is_pandas and not hasattr(given, "__arrow_c_stream__"):
        raise Error("usage", f"a file must be a path or a DataFrame, not {type(given).__name__}")
    arrow = optional("pyarrow", "a DataFrame as an input")
    try:
        table = from_pandas(arrow, given) if is_pandas else arrow.table(given)
        table = table.cast(portable(arrow, table.schema)).replace_schema_metadata(marks)
        content = io.BytesIO()
        optional("pyarrow.parquet", "a DataFrame as an input").write_table(table, content)
    except arrow.ArrowException as why:
        raise Error("usage", f"the table cannot be written as Parquet: {why}") from why
    content.seek(0)
    return content


def portable(arrow: Any, schema: Any) -> Any:
    """The schema to write. It refuses what would arrive changed, with nothing to show for it."""
    fields = {}
    for field in schema:
        is_a_category = arrow.types.is_dictionary(field.type)
        kind = field.type.value_type if is_a_category else field.type
        if field.name in fields:
            raise Error("usage", f"two columns are named {field.name!r}", "rename one")
        # A period would be a bare count, in a unit that nobody is told.
        if isinstance(kind, arrow.ExtensionType):
            problem = f"column {field.name!r}: abacist has no type for {kind}"
            raise Error("usage", problem, "make it a number, a date or text")
        # pyarrow cannot write polars' categories as they are.
        is_of_views = is_a_category and str(kind) == "string_view"
        plain = arrow.dictionary(field.type.index_type, "string") if is_of_views else field.type
        fields[field.name] = plain
    return arrow.schema(fields)


def from_pandas(arrow: Any, frame: Any) -> Any:
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    # Integers with no name are row numbers, which a filter or a sort has left behind.
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names, columns = [], []
    for label, column in frame.items():
        names.append(" ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label))
        try:
            columns.append(arrow.array(column, from_pandas=True))
        except (arrow.ArrowException, OverflowError) as why:
            hint = "give it one type, as with astype(str)"
            raise Error("usage", f"column {names[-1]!r}: {why}", hint) from why
    return arrow.table(columns, names=names)
