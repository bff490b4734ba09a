"""The `ecsreact` command. See docs/inspector.md."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Sequence

from .._errors import EcsError, EcsRuntimeError, EcsValueError
from . import dump
from .filters import saved_name
from .source import Source, complaint

_COMMANDS = {
    "inspect": "browse a saved world or a journal in the terminal",
    "dump": "print a saved world, or one tick of a journal, as JSON Lines",
}
_INTERRUPTED = 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ecsreact",
        description="Read ecsreact's files without the program that wrote them.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("file", metavar="FILE", help="what world.save() or a Journal wrote")
        command.add_argument(
            "--tick", type=int, metavar="N", help="a journal's tick (default: the last)"
        )
    commands.choices["inspect"].add_argument(
        "--history", metavar="TYPE", help="narrow an entity's history to this type"
    )
    return parser


def _inspect(path: str, tick: int | None, history_type: str | None) -> int:
    if importlib.util.find_spec("textual") is None:
        raise EcsRuntimeError('inspect needs its extra: pip install "ecsreact[inspect]"')
    source = Source(path)
    # Before the screen is taken over, so that a bad file gets one line.
    state = source.state(source.resolve(tick))
    if history_type is not None:
        if not source.is_journal:
            raise EcsValueError(f"--history is for a journal, and {path} is none; leave it out")
        history_type = saved_name(state, history_type)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise EcsRuntimeError("inspect needs a terminal; in a script, use ecsreact dump")
    from .ui.app import Inspector

    app = Inspector(source, tick, history_type)
    app.run()
    return app.return_code or 0


def _dump(path: str, tick: int | None) -> int:
    try:
        sys.stdout.writelines(dump.lines(Source(path), tick))
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "inspect":
            return _inspect(options.file, options.tick, options.history)
        return _dump(options.file, options.tick)
    except (EcsError, OSError, MemoryError) as error:
        print(f"ecsreact: {complaint(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
