"""`cargo install --git`. It is a whole release build, so only `from-git` names it to pytest."""

import os
import subprocess

from harness import ROOT
from pages import install_commands


def test_the_main_job_runs_after_cargo_install(user, model, tmp_path):
    # cargo runs as the caller, whose toolchain may be closed to other users.
    clone, root = tmp_path / "abacist.git", user.home / ".cargo"
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, clone], check=True)
    env = os.environ | {"URL": clone.as_uri(), "CARGO_INSTALL_ROOT": str(root)}
    subprocess.run(install_commands("From source"), cwd=tmp_path, env=env, check=True)
    assert os.listdir(root / "bin") == ["abacist"]
    user.does_the_main_job(root / "bin/abacist", model)
    assert "complete -F" in user.run(root / "bin/abacist", "completions", "bash")
    assert ".TH" in user.run(root / "bin/abacist", "man")
