"""The archive and the wheel, as an ordinary user installs them."""

import re

import pytest
from harness import TOKEN, Server
from pages import install_commands

SHARED = {
    "share/man/man1/abacist.1": ".TH",
    "share/bash-completion/completions/abacist": "complete -F",
    "share/zsh/site-functions/_abacist": "#compdef abacist",
    "share/fish/vendor_completions.d/abacist.fish": "complete -c abacist",
}


@pytest.fixture(scope="module")
def local(user, release):
    user.run(*install_commands("From the archive"))
    return user.home / ".local"


@pytest.fixture(params=["local", "venv"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_the_main_job_runs(user, prefix, model):
    user.does_the_main_job(prefix / "bin/abacist", model)


def test_each_shell_has_its_completions(prefix):
    for path, mark in SHARED.items():
        assert mark in (prefix / path).read_text()


def test_bash_completes_a_command(user, prefix):
    script = """source "$1"; spec=$(complete -p abacist); function=${spec#*-F }
    COMP_WORDS=(abacist doc) COMP_CWORD=1
    ${function%% *} abacist doc abacist; echo "${COMPREPLY[@]}" """
    completions = prefix / "share/bash-completion/completions/abacist"
    assert user.run("bash", "-c", script, "bash", completions) == "doctor\n"


def test_man_finds_the_page_beside_the_command(user, prefix):
    shown = user.attempt("man", "--warnings", "abacist", PATH=f"{prefix}/bin:/usr/bin:/bin")
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "SYNOPSIS" in shown.stdout and "--samples" in shown.stdout


def test_the_binary_writes_them_for_a_user_of_cargo(user, local):
    commands = install_commands("Completions and the man page")
    user.run(*commands, HOME=f"{user.home}/other", PATH=f"{local}/bin:/usr/bin:/bin")
    for path in list(SHARED)[:2]:
        assert (user.home / "other/.local" / path).read_text() == (local / path).read_text()


def test_the_archive_is_one_folder(user, release):
    (archive,) = release.glob("*.tar.gz")
    names = {name for name in user.run("tar", "-tzf", archive).split() if not name.endswith("/")}
    files = ["bin/abacist", "LICENSE", "README.md", "abacist.service", *SHARED]
    assert names == {f"{archive.name.removesuffix('.tar.gz')}/{file}" for file in files}


def test_the_checksums_cover_each(user, release):
    checked = user.run("sha256sum", "--check", *release.glob("*.sha256"))
    files = [r"\S+\.tar\.gz", r"\S+-py3-none-any\.whl", r"\S+-py3-none-manylinux\S+\.whl"]
    assert re.fullmatch("".join(f"{file}: OK\n" for file in files), checked)


@pytest.mark.parametrize("platform", ["win_amd64", "macosx_14_0_arm64"])
def test_another_system_gets_the_client_alone(user, venv, release, model, platform, tmp_path):
    target = user.home / platform
    where = ["--no-index", "--find-links", release, "--target", target]
    only = ["--platform", platform, "--only-binary", ":all:"]
    user.run(venv / "bin/python", "-m", "pip", "install", *where, *only, "abacist")
    assert not (target / "bin").exists()
    # Windows has none of these.
    script = """
import os, signal, sys
import http.client, subprocess, tempfile, importlib.metadata, secrets, concurrent.futures
del os.register_at_fork, signal.setitimer, signal.SIGALRM
sys.platform = "win32"
import abacist
print(abacist.exec("double(21)", tools={"double": lambda n: 2 * n}).value)
del os.environ["ABACIST_URL"]
abacist.exec("1")
"""
    server = Server(tmp_path / "home", model)
    try:
        remote = {"ABACIST_URL": server.url, "ABACIST_TOKEN": TOKEN, "PYTHONPATH": str(target)}
        ran = user.attempt(venv / "bin/python", "-S", "-c", script, **remote)
    finally:
        server.close()
    assert ran.stdout == "42\n" and "set ABACIST_URL" in ran.stderr, ran.stderr


def test_both_have_one_binary(local, venv):
    assert (local / "bin/abacist").read_bytes() == (venv / "bin/abacist").read_bytes()


def test_the_python_api_needs_no_other_package(user, venv, model):
    model.writes("answer = 6 * 7")
    script = """
import abacist
print(abacist.ask("What is 6 times 7?").value + 1)
table = abacist.exec("print('a,b'); print('1,2')")
print(table.text.splitlines()[-1])
try:
    table.value
except abacist.Error as error:
    print(error.hint)
"""
    printed = user.run(venv / "bin/python", "-c", script, **user.asking(model))
    assert printed == "43\n| 1 | 2 |\npip install pandas pyarrow\n"


def test_the_package_says_that_it_is_typed(site_packages):
    assert (site_packages / "abacist/py.typed").exists()
