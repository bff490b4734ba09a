"""A later process reuses a kernel's machine code, and never code that is stale or damaged."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ecsreact

# One process runs all the kernels, as starting Numba takes longer than compiling one.
PROGRAM = """
import json, sys
import numba, numpy
from numba.core.event import install_recorder
import helper
from ecsreact import ChildOf, Component, This, Vec2, World, f32, kernel

STEP = int(sys.argv[1])
Narrow = numba.int8 if STEP == 1 else numba.int16

class Point(Component):
    x: float = 0.0

class Shifting(Component):
    __annotations__ = {"x": float, "y": float} if STEP == 1 else {"y": f32, "x": f32}

class Stop(Exception): ...

def constant(point: Point):
    point.x = 7

def by_global(point: Point):
    point.x = STEP

def by_type(point: Point):
    point.x = Narrow(257)

def closing_over(step):
    def by_closure(point: Point):
        point.x = step
    return by_closure

def by_helper(point: Point):
    point.x = helper.step()

def by_layout(point: Shifting):
    point.x = point.y

def by_error(point: Point):
    point.x = 3
    raise Stop

def by_world(point: Point, me: This, world: World):
    point.x = world.get(me, Point).x + len(world.sources(ChildOf, me)) + 7

def by_named_layout(point: Point, me: This, world: World):
    point.x = world.get(me, Shifting).y

SHIFT = Vec2(STEP, 0)

class Made(Component):
    x: float = STEP

@kernel
def called():
    return STEP

def by_vector(point: Point):
    point.x = (SHIFT + Vec2()).x

def by_callee(point: Point):
    point.x = called()

def by_default(point: Point):
    point.x = Made().x

@kernel
def drawn(world, me, rng):
    world.spawn(Point(1))
    return Vec2(3, 4).length() + world.get(me, Point).x + rng.integers(2, 3)

def of_all_sorts(point: Point, me: This, world: World, rng):
    point.x = drawn(world, me, rng)

def in_parallel(point: Point, me: This, world: World):
    point.x = world.get(me, Point).x + 7

by_closure, results = closing_over(STEP), {}
for name in sys.argv[2:]:
    world, function = World(), globals()[name]
    entity = world.spawn(Point(), Shifting(x=0, y=STEP))
    arguments = [world] if "world" in function.__annotations__ else []
    arguments += [numpy.random.default_rng()] if name == "of_all_sorts" else []
    compiled = kernel(function, parallel=name == "in_parallel")
    with install_recorder("numba:compile") as compilations:
        try:
            world.query(Point, Shifting).run(compiled, *arguments)
        except Stop:
            pass
    value = world.get(entity, function.__annotations__["point"]).x
    results[name] = [value, bool(compilations.buffer)]
print(json.dumps(results))
"""
COMPILED, LOADED = {"constant": [7, True]}, {"constant": [7, False]}


@pytest.fixture
def run(tmp_path):
    """Return a function that runs kernels in a new process, to `{name: [value, was compiled]}`."""
    (tmp_path / "program.py").write_text(PROGRAM)
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env["XDG_CACHE_HOME"] = env["HOME"] = str(tmp_path / "home")

    def start(*names, step=1, program=("program.py",)):
        (tmp_path / "helper.py").write_text(f"import numba\nstep = numba.njit(lambda: {step})")
        command = [sys.executable, "-B", "-W", "error", *program, str(step), *names]
        child = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120, check=False
        )
        assert child.returncode == 0, child.stderr
        return json.loads(child.stdout)

    return start


def test_a_second_process_compiles_only_what_changed(run):
    changing = ["by_global", "by_closure", "by_helper", "by_layout", "by_named_layout"]
    changing += ["by_vector", "by_callee", "by_default"]
    lasting = ["by_world", "of_all_sorts", "in_parallel"]
    for step, narrowed, constant in [(1, 1, COMPILED), (2, 257, LOADED)]:
        assert run("constant", "by_type", "by_error", *lasting, *changing, step=step) == {
            **constant,
            **{name: [step, True] for name in changing},
            "by_type": [narrowed, True],
            "by_error": [3, True],
            **dict.fromkeys(lasting, constant["constant"]),
        }


def test_a_change_to_the_library_compiles_again(run, tmp_path):
    # The program's folder comes first on the path, so it imports this copy.
    package = tmp_path / "ecsreact"
    shutil.copytree(Path(ecsreact.__file__).parent, package)
    assert [run("constant"), run("constant")] == [COMPILED, LOADED]
    for path in (package / "_kernels" / "rows.py", package / Path(ecsreact._core.__file__).name):
        path.write_bytes(path.read_bytes() + b"\n")
        assert run("constant") == COMPILED


def test_a_damaged_file_is_replaced(run, tmp_path):
    run("constant", "by_helper")
    index, _ = sorted(tmp_path.rglob("*.nbi"))
    _, code = sorted(tmp_path.rglob("*.nbc"))
    index.write_bytes(index.read_bytes()[:40])
    content = code.read_bytes()
    code.write_bytes(content[:200] + bytes(800) + content[1000:])
    assert run("constant", "by_helper") == COMPILED | {"by_helper": [1, True]}
    assert run("constant", "by_helper") == LOADED | {"by_helper": [1, False]}


def test_a_kernel_runs_with_nowhere_to_write(run, tmp_path):
    # Files in the folders' places stop even root, which ignores permissions.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    assert run("constant") == COMPILED


def test_a_kernel_with_no_file_runs(run):
    assert run("constant", program=("-c", PROGRAM)) == COMPILED
