"""Inspect's own conformance checks, and an eval."""

import pytest
from abacist.inspect import SERVER, AbacistSandbox
from inspect_ai.util import SandboxUnavailableError
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

pytestmark = pytest.mark.anyio

NEED_OTHER_USERS = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture
async def sandbox_env(request):
    if request.node.originalname in NEED_OTHER_USERS:
        request.applymarker(pytest.mark.xfail(reason="the sandbox has one user", strict=True))
    environments = await AbacistSandbox.sample_init("check", None, {})
    yield environments["default"]
    await AbacistSandbox.sample_cleanup("check", None, environments, False)


async def test_a_sandbox_that_has_ended_is_not_passed_off_as_an_empty_one(sandbox_env):
    SERVER.close()
    with pytest.raises(SandboxUnavailableError):
        await sandbox_env.exec(["ls"])


def test_the_example_of_inspect(model, example):
    model.script += [("bash", {"command": "python3 -c 'import pandas' && wc -l < a.txt"})]
    model.script += [lambda messages: messages[-1]["content"]]
    assert example("Inspect").strip() == "2"
