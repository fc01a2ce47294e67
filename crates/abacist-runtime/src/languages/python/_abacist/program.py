"""Checks a program, runs it as a script, and takes its value."""

from __future__ import annotations

import _ast as ast
import builtins
import os
import sys

from . import channel, errors, queries, tables
from .check import check
from .displayed import DISPLAYED
from .encode import NotAValueError, encode, header_of
from .errors import RejectedError, describe, source_lines
from .functions import callback, host_function
from .names import Names
from .overflow import CHECKS
from .plots import Plots, is_drawn
from .policy import EFFECT_METHODS, IMPLIED_IMPORTS
from .tagged import from_json, to_json
from .tree import HOOK, add_reporting, call_hook, is_call_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

MOST_CAUGHT = 20
UNCERTAIN = frozenset("'\"#;\r")
# For each form of a cell's value. All together must fit the channel.
LONGEST_FORM = 1 << 18
MOST_CELLS = 100_000
# A cell's value of one of these modules' types comes back as it is.
TAGGED_MODULES = ("builtins", "datetime", "decimal", "numpy")


def run(
    request: channel.Request, wind_down: Callable[[], None], session: ModuleType | None = None
) -> dict[str, Any]:
    """The report for the host. `wind_down` comes before the value is taken."""
    # A real `__main__`, so that pickle, dataclasses and multiprocessing find its contents.
    kind = STYLES[request.style]
    program = kind(request, session or type(sys)("__main__"))
    CHECKS.reset(is_in_a_session=session is not None)
    channel.warnings.clear()
    DISPLAYED.clear()
    report = {"exit_code": 0, "warnings": channel.warnings, "caught": program.caught}
    try:
        report["value"] = value = program.evaluate(wind_down)
        if DISPLAYED.texts:
            report["displayed"] = DISPLAYED.report(value, is_answering=request.answering)
    except BaseException as error:
        report["error"] = describe(error)
        code = error.code if isinstance(error, SystemExit) else 1
        report["exit_code"] = (code & 0xFF or 1) if isinstance(code, int) else 1
    return report


def own_folder() -> str:
    """That of the files which come back. It is the working directory, unless a mount is."""
    return os.environ["HOME"]


class Program:
    def __init__(self, request: channel.Request, module: ModuleType) -> None:
        self.request = request
        self.caught: list[dict[str, object]] = []
        self.solution: object = None
        self.has_called_solution = False
        self.last_expression: object = None
        self.globals = vars(module)
        self.earlier_solution = self.globals.get("solution")
        self.lone_table: object = object()
        self.globals.update(__builtins__=builtins, __file__=errors.FILENAME)
        self.globals.update({name: host_function(name) for name in request.functions})
        self.globals.update({"query": queries.query} if "query" in request.functions else {})
        self.globals.update({name: callback(name) for name in request.callbacks})
        self.plots = Plots(own_folder(), as_svg=request.plots_as_svg)
        sys.modules["__main__"] = module
        sys.argv = ["program.py", *request.args]
        setattr(builtins, HOOK, self)

    def evaluate(self, wind_down: Callable[[], None]) -> object:
        """The encoded value. With `None`, the host reads what was printed."""
        self.take_values()
        for name, data in self.request.variables.items():
            self.globals[name] = from_json(data)
        code = self.compile()
        try:
            self.execute(code)
            self.plots.save_all()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        finally:
            wind_down()
            if self.globals.get("df") is self.lone_table:
                del self.globals["df"]
        if self.request.answering:
            self.warn_of_nan(code)
        return self.value()

    def warn_of_nan(self, code: CodeType) -> None:
        """A NaN raises no error: a comparison with it is false, so a filter just finds nothing."""
        for name in code.co_names:
            value = self.globals.get(name)
            if isinstance(value, float) and value != value and name.lower() != "nan":
                channel.warn(f"`{name}` is NaN, so every comparison with it is false")

    def execute(self, code: CodeType) -> None:
        exec(code, self.globals)
        self.call_solution()

    def value(self) -> object:
        for what, value in (("`answer`", self.answer()), ("`solution()`", self.solution)):
            if value is not None and not is_drawn(value):
                return self.encoded(what, value)
        try:
            return None if self.last_expression is None else encode(self.last_expression)
        except NotAValueError:
            return None

    def take_values(self) -> None:
        # Only what this program sets counts.
        self.globals.pop("answer", None)
        for name, kind, content in self.request.values:
            from .values import decoded

            # There, the last turn's can be read, and is not taken for this turn's.
            (vars(builtins) if name == "answer" else self.globals)[name] = decoded(kind, content)

    def compile(self) -> CodeType:
        source = self.request.source.removeprefix("\ufeff")
        if "\0" in source:
            raise RejectedError("syntax", "SyntaxError", "the program holds a null byte")
        return self.code_for(source)

    def code_for(self, source: str) -> CodeType:
        is_watched = "solution" in source or (self.request.answering and "except" in source)
        CHECKS.decide(self.request)
        DISPLAYED.watch(source)
        # To build and read a syntax tree takes longer than most programs do.
        is_plain = not (
            self.request.strict or self.request.explains or self.request.tables or CHECKS.are_on
        )
        if is_plain and not is_watched and ends_with_an_assignment(source):
            code = compiled(source)
            if IMPLIED_IMPORTS.keys().isdisjoint(names_in(code)):
                return code
        return compiled(self.prepare(source, is_watched=is_watched))

    def prepare(self, source: str, *, is_watched: bool) -> Any:
        tree = parsed(source)
        names = Names(source, errors.FILENAME)
        given = {name: name for name in self.request.tables}
        # Models call a lone table so.
        if self.request.lone_table and "df" in names.undefined().difference(self.globals):
            given["df"] = self.request.lone_table
        implied = sorted(IMPLIED_IMPORTS.keys() & names.undefined().difference(self.globals, given))
        if self.request.strict:
            check(tree, names, [*implied, *given, *self.globals], self.request)
        # pandas finds the `@rates` of `sales.query("tax in @rates.tax")` by itself.
        used = {name for name in given if name in names.used or f"@{name}" in source}
        for name in given:
            if name in self.globals or not (name in used or self.request.uses_reflection):
                continue
            table = given[name]
            if table not in self.globals:
                self.globals[table] = tables.load(table, self.request.tables[table])
            if name != table:
                self.globals[name] = self.lone_table = self.globals[table]
        for name in implied:
            exec(IMPLIED_IMPORTS[name], self.globals)
            channel.warn(f"the program lacks `{IMPLIED_IMPORTS[name]}`, which was supplied")
        if is_watched:
            add_reporting(tree, watch_handlers=self.request.answering)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and is_value(last, source):
            hook = "keep_unless_status" if is_call_of(last.value, "main") else "keep_last"
            last.value = call_hook(hook, last, last.value)
        if self.request.explains:
            from .workings import add_steps

            add_steps(tree)
        if CHECKS.are_on:
            CHECKS.add_to(tree)
        return tree

    def answer(self) -> object:
        answer = self.globals.get("answer")
        return None if code_of(answer) else answer

    def call_solution(self) -> None:
        """Call it only if the program has not: nothing that it does should happen twice."""
        solution = self.globals.get("solution")
        is_due = not self.has_called_solution and solution is not self.earlier_solution
        if self.answer() is None and is_due and takes_nothing(solution):
            self.solution = self.globals["solution"]()

    def encoded(self, what: str, value: object) -> object:
        if isinstance(value, BaseException):
            raise value
        try:
            return encode(value)
        except NotAValueError as why:
            message = f"{what} gives {why}: a number, text, date, list, dict or table is needed"
            raise RejectedError("runtime", "InvalidValue", message) from None

    def keep_last(self, value: object) -> None:
        # `[print(row) for row in rows]` is a loop.
        is_a_loop = isinstance(value, list) and value and all(item is None for item in value)
        self.last_expression = None if is_a_loop else value

    def keep_unless_status(self, value: object) -> None:
        """`main()` may end with `return 0`, which is an exit status."""
        self.keep_last(None if type(value) is int and value == 0 else value)

    def keep_solution(self, value: object) -> object:
        self.solution = value
        return self.note_solution_call(value)

    def note_solution_call(self, value: object) -> object:
        self.has_called_solution = True
        return value

    def keep_step(self, line: int, names: str) -> None:
        from .workings import report

        scope = sys._getframe(1).f_locals
        for name in filter(scope.__contains__, names.split()):
            report(line, name, scope[name])

    def keep_caught(self) -> None:
        error = sys.exc_info()[1]
        if error is not None and len(self.caught) < MOST_CAUGHT:
            self.caught.append(describe(error))


class Unaided(Program):
    """It gets no earlier results and no implied imports, and `answer` is a name like any other."""

    def take_values(self) -> None:
        if "" not in sys.path:
            sys.path.insert(0, "")
        sys.dont_write_bytecode = True

    def checked_tree(self, source: str) -> Any:
        tree = parsed(source)
        if self.request.strict:
            check(tree, Names(source, errors.FILENAME), [*self.globals], self.request)
        return tree


class Script(Unaided):
    """As the bare interpreter runs a file."""

    def code_for(self, source: str) -> CodeType:
        return compiled(self.checked_tree(source) if self.request.strict else source)

    def evaluate(self, wind_down: Callable[[], None]) -> object:
        try:
            return super().evaluate(wind_down)
        except SystemExit as stop:
            if not isinstance(stop.code, int):
                attempt(lambda code=stop.code: print(code, file=sys.stderr, flush=True))
            elif stop.code & 0xFF == 0:
                return None
            raise
        except BaseException as error:
            attempt(self.print_traceback, error)
            raise

    def execute(self, code: CodeType) -> None:
        # Scripts look for their other files beside their own. A hidden file does not come back.
        if "__file__" in self.request.source:
            self.globals["__file__"] = f"{own_folder()}/.program.py"
            with open(self.globals["__file__"], "wb") as file:
                file.write(self.request.source.encode())
        exec(code, self.globals)

    def print_traceback(self, error: BaseException) -> None:
        import linecache

        if isinstance(error, RejectedError):
            print(f"{error.name}: {error}", file=sys.stderr)
            return
        lines = [line + "\n" for line in source_lines(self.request.source)]
        linecache.cache[errors.FILENAME] = (0, None, lines, errors.FILENAME)
        entry = error.__traceback__
        while entry and entry.tb_frame.f_code.co_filename != errors.FILENAME:
            entry = entry.tb_next
        sys.excepthook(type(error), error.with_traceback(entry), entry)
        sys.stderr.flush()

    def value(self) -> object:
        return None


class Cell(Unaided):
    """As a notebook runs one. Its arguments are variables of its environment, as NAME=VALUE."""

    def code_for(self, source: str) -> CodeType:
        tree = self.checked_tree(source)
        is_quiet = source.rstrip().endswith(";")
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and not is_quiet:
            last.value = call_hook("keep_last", last, last.value)
        return compiled(tree, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    def execute(self, code: CodeType) -> None:
        given = dict(argument.split("=", 1) for argument in self.request.args)
        earlier = {name: os.environ[name] for name in given if name in os.environ}
        del sys.argv[1:]
        os.environ.update(given)
        try:
            if awaited := eval(code, self.globals):
                import asyncio

                asyncio.run(awaited)
        finally:
            for name in given:
                os.environ.pop(name, None)
            os.environ.update(earlier)

    def keep_last(self, value: object) -> None:
        self.last_expression = value

    def value(self) -> object:
        """Its forms, each as text. `encode` would use up an iterator, and refuse a NaN."""
        shown: Any = self.last_expression
        if shown is None or is_drawn(shown):
            return None
        forms = {
            name: attempt(lambda method: getattr(shown, method)(), f"_repr_{name}_")
            for name in ("html", "markdown", "latex", "svg")
        }
        pandas = sys.modules.get("pandas")
        if type(shown) in (list, dict):
            forms["json"] = attempt(exact_json, shown)
        elif pandas and isinstance(shown, pandas.DataFrame) and shown.size <= MOST_CELLS:
            forms["data"] = attempt(lambda: exact_json(columns_of(shown, pandas), str))
        if type(shown).__module__ in TAGGED_MODULES:
            forms["tagged"] = attempt(lambda: channel.spelled(to_json(shown)))
        forms = {
            name: form
            for name, form in forms.items()
            if isinstance(form, str) and len(form) <= LONGEST_FORM
        }
        text = repr(shown)[1:-1] if type(shown) is str else repr(shown)
        return encode({**forms, "text": text[:LONGEST_FORM] + "…" * (len(text) > LONGEST_FORM)})


STYLES = {"usual": Program, "script": Script, "cell": Cell}


def columns_of(frame: Any, pandas: Any) -> dict[str, list[object]]:
    return {
        header_of(name): [None if pandas.isna(cell) is True else cell for cell in cells]
        for name, cells in frame.to_dict("list").items()
    }


def exact_json(value: object, default: Callable[[object], str] | None = None) -> str:
    """Raises for an integer past 64 bits, which the host would round."""
    import json

    text = json.dumps(value, allow_nan=False, default=default)
    json.loads(text, parse_int=lambda digits: int(digits).to_bytes(8, "big", signed=True))
    return text


def attempt(function: Callable[..., object], *arguments: object) -> object:
    """For what a program can break, and that must not change its outcome."""
    try:
        return function(*arguments)
    except Exception:
        return None


def parsed(source: str) -> Any:
    return compile(source, errors.FILENAME, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)


def compiled(program: str | ast.Module, flags: int = 0) -> CodeType:
    code: CodeType = compile(program, errors.FILENAME, "exec", flags, dont_inherit=True)
    errors.note_compiled(code)
    return code


def ends_with_an_assignment(source: str) -> bool:
    """Whether the text alone shows it: a line that no bracket, string or backslash enters."""
    before, _, line = source.rstrip().rpartition("\n")
    return (
        line.partition(" = ")[0].isidentifier()
        and " = " in line
        and UNCERTAIN.isdisjoint(line)
        and not before.endswith(("\\", "\\\r"))
        and sum(map(line.count, "([{")) == sum(map(line.count, ")]}"))
    )


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that it uses, with those of the functions in it."""
    inner = (names_in(part) for part in code.co_consts if type(part) is type(code))
    return set(code.co_names).union(*inner)


def is_value(statement: ast.Expr, source: str) -> bool:
    """Whether a last expression is meant as the result, and not as an effect or a remark."""
    value = statement.value
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        # On text, `title` is an ordinary method.
        is_text_title = value.func.attr == "title" and not value.args
        copies_a_file = value.func.attr == "copy" and len(value.args) == 2
        return is_text_title or not (copies_a_file or value.func.attr in EFFECT_METHODS)
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return not source_lines(source)[value.lineno - 1].startswith(('"""', "'''"))
    return True


def code_of(function: Any) -> Any:
    """The code of a function, decorated or not, and `None` for anything else."""
    return getattr(getattr(function, "__wrapped__", function), "__code__", None)


def takes_nothing(function: Any) -> bool:
    code = code_of(function)
    defaults = [getattr(function, name, None) or () for name in ("__defaults__", "__kwdefaults__")]
    return bool(code) and code.co_argcount + code.co_kwonlyargcount <= sum(map(len, defaults))
