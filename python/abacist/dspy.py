"""Runs the code of DSPy's modules, such as `RLM` and `ProgramOfThought`, in abacist's sandbox."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreterError, FinalOutput

from ._client import Client
from ._errors import Error
from ._notebook import Notebook, explanation
from ._result import NoAnswer


class AbacistInterpreter:
    """DSPy's `CodeInterpreter`. Pass the class as an `interpreter_factory`.

    `fields` are arguments of `abacist.exec`, such as `files`.
    """

    # `RLM` adds this to its prompt.
    execution_instructions = (
        "Code runs in CPython, with numpy, pandas, scipy, sympy and scikit-learn. "
        "A step that raises an error keeps none of its variables."
    )

    def __init__(
        self,
        tools: dict[str, Callable[..., Any]] | None = None,
        output_fields: list[dict[str, Any]] | None = None,
        *,
        client: Client | None = None,
        **fields: Any,
    ) -> None:
        self.tools = dict(tools or {})
        self.output_fields = output_fields
        self.notebook = Notebook(client, fields)
        self.is_shut_down = False

    def start(self) -> None:
        if not self.notebook.is_open:
            self.execute("")

    def execute(self, code: str, variables: dict[str, Any] | None = None) -> Any:
        if self.is_shut_down:
            raise CodeInterpreterError("the interpreter has been shut down")
        try:
            cell = self.notebook.run(code, self.tools, variables or {}, ("SUBMIT", self.submitted))
        except NoAnswer as failure:
            kind = SyntaxError if failure.kind == "syntax" else CodeExecutionError
            raise kind(explanation(failure)) from failure
        except Error as error:
            raise CodeInterpreterError(str(error)) from error
        if cell.is_final:
            return FinalOutput(as_plain_json(cell.value))
        return (cell.printed or None) if cell.value is None else as_plain_json(cell.value)

    def submitted(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        fields = [{"name": "output"}] if self.output_fields is None else self.output_fields
        names = [field["name"] for field in fields]
        values = dict(zip(names, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(names) or values.keys() != set(names):
            raise TypeError(f"SUBMIT takes exactly these arguments: {', '.join(names)}")
        return values

    def provide_dspy(self) -> None:
        """`RLM` then leaves sub-agents out of its prompt."""
        raise CodeExecutionError("the sandbox has no dspy")

    def shutdown(self) -> None:
        self.is_shut_down = True
        self.notebook.close()

    def __enter__(self) -> AbacistInterpreter:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


def as_plain_json(value: Any) -> Any:
    """DSPy's modules pass each result to `json.dumps`."""

    def plain(part: Any) -> Any:
        if isinstance(part, set):
            return list(part)
        if hasattr(part, "to_dict"):
            return {str(key): item for key, item in part.to_dict().items()}
        return part.tolist() if hasattr(part, "tolist") else str(part)

    try:
        return json.loads(json.dumps(value, default=plain))
    except TypeError:
        return repr(value)
