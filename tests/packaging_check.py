"""Each way of installing the last commit gives a package that works outside the checkout.

It makes four release builds, so `make package-check` runs it and `make test` does not.
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CHECKOUT_VARIABLES = ("VIRTUAL_ENV", "PYO3_PYTHON", "PYTHONPATH")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def maturin(clone, *arguments):
    run(sys.executable, "-m", "maturin", *arguments, "--out", "dist", cwd=clone)
    (built,) = (clone / "dist").iterdir()
    return built


REQUIREMENTS = {
    "directory": lambda clone: ".",
    "wheel": lambda clone: maturin(clone, "build", "--release", "--interpreter", sys.executable),
    "sdist": lambda clone: maturin(clone, "sdist"),
    "git-url": lambda clone: f"git+{clone.as_uri()}",
}


@pytest.fixture(autouse=True)
def outside_the_checkout(monkeypatch):
    for name in CHECKOUT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    path = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(ROOT)]
    monkeypatch.setenv("PATH", os.pathsep.join(path))


@pytest.mark.parametrize("source", REQUIREMENTS)
def test_an_installed_package_is_typed_and_runs_the_readme_example(source, tmp_path):
    clone, environment, elsewhere = tmp_path / "clone", tmp_path / "venv", tmp_path / "elsewhere"
    run("git", "clone", "--quiet", ROOT, clone, cwd=tmp_path)
    example = re.search(r"^```python\n(.*?)^```", (clone / "README.md").read_text(), re.M | re.S)
    assert example, "the README has no Python example"
    elsewhere.mkdir()
    (elsewhere / "example.py").write_text(example[1])

    venv.create(environment, with_pip=True, symlinks=True)
    python = environment / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-cache-dir", REQUIREMENTS[source](clone), cwd=clone)
    clone.rename(tmp_path / "moved")  # Anything that still leans on the source now fails.

    run(python, "-I", "example.py", cwd=elsewhere)
    assert "dump" in run(environment / "bin" / "ecsreact", "--help", cwd=elsewhere)
    found = run(python, "-I", "-c", "import ecsreact; print(ecsreact.__file__)", cwd=elsewhere)
    package = Path(found.strip()).parent
    assert package.is_relative_to(environment)
    assert (package / "py.typed").is_file()
    assert (package / "_core.pyi").is_file()
