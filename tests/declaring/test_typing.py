"""Strict mypy and pyright infer what tests/typing/ asserts and report its marked mistakes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "typing"
ACCEPTED, REJECTED = SAMPLES / "accepted.py", SAMPLES / "rejected.py"


def check(*arguments):
    command = [sys.executable, "-m", *arguments, ACCEPTED, REJECTED]
    result = subprocess.run(
        command, cwd=SAMPLES, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert result.stdout, result.stderr
    return result.stdout


def mypy_errors(cache):
    output = check("mypy", "--strict", "--config-file=", f"--cache-dir={cache}")
    found = re.findall(r"^(.+?):(\d+): error: (.*)$", output, re.MULTILINE)
    return [(Path(file).name, int(line), message) for file, line, message in found]


def pyright_errors():
    output = check("pyright", "--outputjson", "--pythonpath", sys.executable, "--project", SAMPLES)
    return [
        (Path(found["file"]).name, found["range"]["start"]["line"] + 1, found["message"])
        for found in json.loads(output)["generalDiagnostics"]
    ]


@pytest.fixture(scope="module", params=["mypy", "pyright"])
def errors(request, tmp_path_factory):
    if request.param == "mypy":
        return mypy_errors(tmp_path_factory.mktemp("mypy"))
    return pyright_errors()


def test_rows_columns_changes_and_events_are_inferred(errors):
    assert [error for error in errors if error[0] != REJECTED.name] == []


def test_exactly_the_marked_mistakes_are_reported(errors):
    lines = enumerate(REJECTED.read_text(encoding="utf-8").splitlines(), start=1)
    marked = {number for number, line in lines if line.endswith("# rejected")}
    assert {line for file, line, _ in errors if file == REJECTED.name} == marked
