"""Child processes, in the foreground and in the background."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

STOP_SECONDS = 10


def python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def output(command: list[str]) -> str:
    """Run a command to its end. A failure must stop the run, or it would pass for speed."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


@contextmanager
def background(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command until the block ends, and show its log if it failed before then."""
    with log.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        if process.poll():
            print(f"{shlex.join(command)} ended early:\n{log.read_text()}", file=sys.stderr)
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def dialogue(command: list[str]) -> Iterator[Callable[[str], str]]:
    """Run a program that answers each line of its input with a line, and ends with that input."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(question: str) -> str:
            assert process.stdin is not None
            assert process.stdout is not None
            print(question, file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                return str(answer)
            raise SystemExit(f"{shlex.join(command)} exited with {process.wait()}.")

        try:
            yield ask
        except BaseException:
            process.kill()
            raise
