"""Runs the code of a smolagents `CodeAgent` in abacist's sandbox."""

from __future__ import annotations

from typing import Any

from smolagents import Tool
from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

from ._client import Client
from ._notebook import Notebook, explanation
from ._result import NoAnswer


class AbacistExecutor(PythonExecutor):  # type: ignore[misc]
    """Pass it as the agent's `executor`. The agent's tools stay in this process.

    `fields` are arguments of `abacist.exec`, such as `files`.
    """

    def __init__(self, client: Client | None = None, **fields: Any) -> None:
        self.notebook = Notebook(client, fields)
        self.tools: dict[str, Tool] = {}
        self.unsent: dict[str, Any] = {}
        # The agent reads what a failed step printed from here.
        self.state = {"_print_outputs": ""}

    def send_tools(self, tools: dict[str, Tool]) -> None:
        self.tools = dict(tools)

    def send_variables(self, variables: dict[str, Any]) -> None:
        self.unsent |= variables

    def __call__(self, code_action: str) -> CodeOutput:
        tools = dict(self.tools)
        finisher = "final_answer", tools.pop("final_answer", lambda answer: answer)
        self.state["_print_outputs"] = ""
        try:
            cell = self.notebook.run(code_action, tools, self.unsent, finisher)
        except NoAnswer as failure:
            self.state["_print_outputs"] = failure.result.stdout + failure.result.stderr
            advice = "No variable that this step set was kept."
            raise InterpreterError(f"{explanation(failure)}\n{advice}") from failure
        self.unsent = {}
        return CodeOutput(output=cell.value, logs=cell.printed, is_final_answer=cell.is_final)

    def cleanup(self) -> None:
        self.notebook.close()
