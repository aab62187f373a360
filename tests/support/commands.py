"""Running the command line as a user does."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import pytest

from streamsim.cli import main

STREAMSIM = [sys.executable, "-m", "streamsim"]


def run(*arguments, expect=0, stdin=b"", **environment):
    """Run a command in this process, which saves starting another."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "12")
    with (
        mock.patch.multiple(
            sys, argv=["streamsim", *map(str, arguments)], stdin=io.TextIOWrapper(io.BytesIO(stdin))
        ),
        mock.patch.dict(os.environ, environment),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    raw, said = stdout.buffer.getvalue(), stderr.buffer.getvalue().decode()
    assert stopped.value.code == expect, said
    return SimpleNamespace(raw=raw, stdout=raw.decode(errors="replace"), stderr=said)


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def start(*arguments, **options):
    return subprocess.Popen([*STREAMSIM, *map(str, arguments)], text=True, **options)
