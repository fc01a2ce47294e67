"""A user who is not root, and has nothing of the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pip
from harness import CACHE, MODEL, PATIENCE

UID = 64000
# What a download needs on this network.
NETWORK = ("ABACIST_CONDA_MIRROR", "_PROXY", "_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR")


class User:
    def __init__(self, home):
        self.home, self.prefix = home, []
        self.env = {name: text for name, text in os.environ.items() if name.endswith(NETWORK)}
        self.env |= {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        # Where the other tests have installed Python, this saves the download.
        toolchains = home / ".cache/abacist/toolchains"
        toolchains.mkdir(parents=True)
        for installed in filter(Path.is_dir, Path(CACHE).glob("toolchains/python-*")):
            link = ["--link"] if installed.stat().st_dev == home.stat().st_dev else []
            subprocess.run(["cp", "--archive", *link, installed, toolchains], check=True)
        if os.geteuid() == 0:
            # A linked file has one owner for all its names.
            for folder, _, _ in os.walk(home):
                os.chown(folder, UID, UID)
            self.prefix = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        assert self.run("id", "-u") != "0\n"

    def attempt(self, *command, **variables):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE, "input": ""}
        env = self.env | variables
        return subprocess.run([*self.prefix, *command], cwd=self.home, env=env, **options)

    def run(self, *command, **variables):
        done = self.attempt(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def make_a_venv(self):
        # Root's own Python may be closed to this user, and Debian's has no pip for a venv.
        own = Path(sys.executable).resolve()
        python = own if self.attempt("env", own, "-c", "").returncode == 0 else "python3"
        self.run(python, "-m", "venv", "--without-pip", "venv")
        (packages,) = self.home.glob("venv/lib/*/site-packages")
        shutil.copytree(pip.__path__[0], packages / "pip")
        return self.home / "venv"

    def asking(self, model):
        return {"ABACIST_MODEL": MODEL, "OPENAI_BASE_URL": model.url}

    def does_the_main_job(self, binary, model):
        """A question about a file, whose program is on the record and gives the same again."""
        (self.home / "sales.csv").write_text("region,price\nnorth,10\nsouth,32\n")
        model.writes("answer = int(sales['price'].sum())")
        question = ["ask", "What is the total price?", "-f", "sales.csv", "--fresh"]
        assert self.run(binary, *question, **self.asking(model)) == "42\n"
        assert "sales['price'].sum()" in self.run(binary, "runs", "show", "last")
        self.run(binary, "runs", "replay", "last")
