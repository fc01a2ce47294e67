"""smolagents, DSPy and LangChain, each with the sandbox under it."""

import asyncio
import json
import os

import abacist
import dspy
import pytest
from abacist.dspy import AbacistInterpreter
from abacist.langchain import abacist_tools
from abacist.smolagents import AbacistExecutor
from dspy.primitives.code_interpreter import (
    CodeExecutionError,
    CodeInterpreter,
    CodeInterpreterError,
    FinalOutput,
)
from smolagents import CodeAgent, OpenAIModel, tool


def step(code):
    return f"Thought: go on.\n<code>\n{code}\n</code>"


def fields(**values):
    """A reply in the form that DSPy asks for."""
    parts = [f"[[ ## {name} ## ]]\n{value}" for name, value in values.items()]
    return "\n\n".join([*parts, "[[ ## completed ## ]]"])


def test_the_example_of_smolagents(model, example):
    model.script += [step("totals = sales.groupby('region').price.sum()\nprint(totals['north'])")]
    model.script += [step("final_answer(totals.idxmax())\n1 / 0")]
    assert example("smolagents") == "south"
    assert "Execution logs:\\n12" in json.dumps(model.requests[-1]["messages"][-1])


def test_a_smolagent_calls_tools_and_sees_its_errors(model):
    @tool
    def pid_times(factor: int) -> int:
        """This process's id, multiplied.

        Args:
            factor: What to multiply by.
        """
        return os.getpid() * factor

    model.script += [step("answer = pid_times(factor=2)\nanswer"), step("print('so far')\n1 / 0")]
    model.script += [step("try:\n    final_answer({'n': answer})\nexcept Exception:\n    pass")]
    executor = AbacistExecutor()
    with CodeAgent(tools=[pid_times], model=OpenAIModel("scripted"), executor=executor) as agent:
        assert agent.run("Go") == {"n": 2 * os.getpid()}
        first, failed = agent.memory.steps[1:3]
        assert first.action_output == 2 * os.getpid()
        assert "so far" in failed.observations and "ZeroDivisionError" in failed.error.message
    with pytest.raises(abacist.Error, match="no session"):
        executor.notebook.session.holds()


def test_the_example_of_dspy(model, example):
    model.script += [fields(reasoning="Look", code="total = sum(numbers)\nprint(total)")]
    model.script += [fields(reasoning="Done", code="SUBMIT(total)")]
    assert example("DSPy") == 42
    assert "42" in json.dumps(model.requests[-1]["messages"])


def triple(n: int) -> int:
    return 3 * n


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_program_of_thought_and_code_act(model):
    def answers(key):
        return lambda messages: fields(reasoning="So", answer=key in messages[-1]["content"])

    lm = dspy.LM("openai/scripted", cache=False)
    with dspy.context(lm=lm, interpreter_factory=AbacistInterpreter):
        model.script += [fields(reasoning="Try", generated_code="import numpy\nnumpi.e")]
        mended = "import numpy\nSUBMIT({'answer': numpy.arange(4) * 7})"
        model.script += [fields(reasoning="Mend", generated_code=mended), answers("[0, 7, 14, 21]")]
        assert dspy.ProgramOfThought("question -> answer")(question="Go").answer == "True"
        assert "NameError" in json.dumps(model.requests[1])
        model.script += [fields(generated_code="print(triple(4321))", finished=True)]
        model.script += [answers("12963")]
        assert dspy.CodeAct("question -> answer", tools=[triple])(question="Go").answer == "True"


def test_the_interpreter_keeps_dspys_contract():
    with AbacistInterpreter(tools={"triple": triple}) as interpreter:
        assert isinstance(interpreter, CodeInterpreter)
        interpreter.start()
        assert interpreter.execute("n = triple(n=k)", {"k": 2}) is None
        assert (interpreter.execute("n"), interpreter.execute("print(n)")) == (6, "6\n")
        assert interpreter.execute("SUBMIT(n)") == FinalOutput({"output": 6})
        with pytest.raises(SyntaxError):
            interpreter.execute("n +")
        with pytest.raises(CodeExecutionError, match="exactly these arguments: output"):
            interpreter.execute("SUBMIT(1, 2)")
    with pytest.raises(CodeInterpreterError):
        interpreter.execute("n")


def test_the_example_of_langchain(model, example):
    model.script += [
        ("run_python", {"code": "n = len(sale)"}),
        ("run_python", {"code": "len(sales)"}),
    ]
    model.script += [lambda messages: messages[-1]["content"]]
    assert example("LangChain") == "48"
    assert "sales: a table" in model.requests[0]["tools"][0]["function"]["description"]
    assert "NameError" in model.requests[1]["messages"][-1]["content"]


def test_langchains_tool_can_be_awaited_and_keeps_its_variables():
    async def halve(n):
        return n // 2

    (run_python,) = abacist_tools(variables={"n": 84}, tools=[halve])
    assert run_python.invoke({"code": "m = halve(n)"}) == "It printed nothing."
    assert asyncio.run(run_python.ainvoke({"code": "print('m is')\nhalve(m)"})) == "m is\n21"
