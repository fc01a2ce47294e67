"""abacist's sandbox as LangChain's tools."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from ._caller import Tools, by_name
from ._client import Client
from ._inputs import named_files
from ._notebook import Notebook, explanation
from ._result import NoAnswer
from ._threads import awaited

RUN_PYTHON = (
    "Run Python in a sandbox, and get what it prints and the value of its last line. "
    "It has numpy, pandas, scipy, sympy and scikit-learn. "
    "Variables and files stay from call to call, unless a call fails."
)
ASK = "Have a question answered by a program that another model writes, on the same data."
# The most characters of a result that a model is shown.
LONGEST = 20_000


def abacist_tools(
    client: Client | None = None,
    *,
    variables: dict[str, Any] | None = None,
    tools: Tools = (),
    ask: bool = False,
    **fields: Any,
) -> list[BaseTool]:
    """The tool `run_python`, and with `ask` one that asks abacist's model. They share a session.

    The other arguments are those of `abacist.exec`, such as `files`.
    """
    notebook, functions, description = Notebook(client, fields), by_name(tools), RUN_PYTHON
    if variables or named_files(notebook.files):
        notebook.exec("", variables=variables, style="cell")
        description += "\nIt has these loaded:\n" + "\n".join(notebook.session.holds())
    for name, function in functions.items():
        description += f"\nIt can call {name}{signature(function)}. {function.__doc__ or ''}"

    def run_python(code: str) -> str:
        try:
            cell = notebook.run(code, functions, {})
        except NoAnswer as failure:
            raise ToolException(cut(failure.result.stdout) + explanation(failure)) from failure
        value = "" if cell.value is None else str(cell.value)
        return cut(cell.printed + value) or "It printed nothing."

    def ask_abacist(question: str) -> str:
        try:
            return cut(notebook.session.ask(question, **notebook.fields).text)
        except NoAnswer as failure:
            raise ToolException(str(failure)) from failure

    return [tool(run_python, description), *([tool(ask_abacist, ASK)] if ask else [])]


def cut(text: str) -> str:
    half = LONGEST // 2
    left_out = f"\n[{len(text) - LONGEST} characters are left out]\n"
    return text if len(text) <= LONGEST else text[:half] + left_out + text[-half:]


def tool(function: Callable[[str], str], description: str) -> BaseTool:
    async def coroutine(*args: Any, **kwargs: Any) -> str:
        return await awaited(function, *args, **kwargs)

    return StructuredTool.from_function(
        function, coroutine, description=description, handle_tool_error=True
    )
