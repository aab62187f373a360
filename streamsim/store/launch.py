"""Starting the private server's process, and saying why it did not start."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from streamsim.errors import UnavailableError
from streamsim.store import disk

SOCKET, LOG, PID = "redis.sock", "redis.log", "redis.pid"

INSTALL_HINT = (
    "install one with `apt install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`"
)

_DATA = "appendonlydir"
_OPTIONS = {
    "port": 0,
    "unixsocket": SOCKET,
    "unixsocketperm": 700,
    "daemonize": "yes",
    "pidfile": PID,
    "logfile": LOG,
    "save": "",
    "appendonly": "yes",
    "auto-aof-rewrite-min-size": "512mb",
    "rdbcompression": "no",
    "maxmemory": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2,
    "maxmemory-policy": "noeviction",
}

_LOG_LINE = re.compile(r"\d+:\w \d+ \w+ \d+ [\d:.]+ (?P<level>\S) ?(?P<text>.*)")
# Redis gives these on a good start too.
_ROUTINE = re.compile(
    r"warning|.* is starting|.* version=|Configuration loaded|Server initialized"
    r"|.*(maximum open files|maxclients|file descriptors|pid file)",
    re.IGNORECASE,
)
# Redis takes a base file in Valkey's format for a damaged one, and wrongly advises a repair.
_OTHER_FORMAT = re.compile(r"Can't handle RDB format|Bad file format .*\.base\.rdb")
_WRITER = re.compile(rb"(redis|valkey)-ver.(\d+\.\d+\.\d+)", re.DOTALL)


def find_binary() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def start(folder: Path, lock: int, options: Mapping[str, str]) -> int:
    """Start a server that inherits the lock. Returns where its lines begin in its log."""
    binary = find_binary()
    if binary is None:
        raise UnavailableError(
            f"neither redis-server nor valkey-server is on PATH; {INSTALL_HINT}, "
            "or give the URL of a running Redis"
        )
    words = [
        word
        for name, value in {**_OPTIONS, **options}.items()
        for word in (f"--{name}", str(value))
    ]
    try:
        for left_by_a_crash in folder / PID, *folder.glob("temp-rewriteaof-*.aof"):
            left_by_a_crash.unlink(missing_ok=True)
        (folder / LOG).touch(0o600)
        with (folder / LOG).open("ab") as log:
            log_offset = log.tell()
            subprocess.run(
                [Path(binary).absolute(), *words],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C"},  # Redis 8 exits if its locale is not installed
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                restore_signals=False,  # so a limit on file size fails a write, and does not kill
                umask=0o077,
                check=False,  # a failure shows as a free lock, whether before or after the fork
            )
    except OSError as error:
        cause = disk.obstacle(folder) or f"{error.strerror}; repair or replace {error.filename}"
        raise UnavailableError(f"the private server did not start: {cause}") from None
    return log_offset


def failure(folder: Path, log_offset: int) -> UnavailableError:
    """The error for a server that has exited instead of answering."""
    with (folder / LOG).open("rb") as log:
        log.seek(log_offset)
        complaints = _complaints(log.read().decode(errors="replace"))
    cause = _cause(folder, complaints)
    return UnavailableError(f"the private server did not start: {cause}. Its log is {folder / LOG}")


def _complaints(log: str) -> list[str]:
    """The warnings, and what was printed outside the log's format. The first is the cause."""
    found = []
    for line in log.splitlines():
        entry = _LOG_LINE.fullmatch(line)
        text = (entry["text"] if entry else line).strip("*. ")
        if text and (not entry or entry["level"] == "#") and not _ROUTINE.match(text):
            found.append(text)
    return found


def _cause(folder: Path, complaints: list[str]) -> str:
    said, data = "\n".join(complaints), folder / _DATA
    first = complaints[0] if complaints else "it exited without a reason"
    if _OTHER_FORMAT.search(said) and (writer := _writer(data)):
        return (
            f"its files were written by {writer}, and {find_binary()} cannot read them; put that "
            "server, or a later version, first on PATH. To change servers, run `streamsim backup` "
            "with that one, and `streamsim restore` into a new folder with the other"
        )
    if "Permission denied" in said:
        return f"{first}; make yourself the owner of everything in {folder}"
    if obstacle := disk.obstacle(folder):
        return obstacle
    if re.search(r"Bad file format .*\.incr\.aof", said):
        return (
            f"a file in {data} is damaged; copy that folder, and run `redis-check-aof --fix` on "
            "the manifest in it, which drops all that follows the damage. Or run "
            "`streamsim restore` into a new folder"
        )
    if re.search(r"AOF|RDB|append.only", said):
        return (
            f"a file in {data} is damaged or missing ({first}); put back a copy of that folder, "
            "or run `streamsim restore` into a new folder"
        )
    if "socket" in said:
        return f"{first}; use a folder on a local disk, where {SOCKET} can be made"
    return (
        f"{first}; check that {find_binary()} runs and is Redis 7 or later, or Valkey, "
        "and that the machine has memory for the data"
    )


def _writer(data: Path) -> str | None:
    """The server and version that the base file names in its header."""
    for path in data.glob("*.base.rdb"):
        with path.open("rb") as base:
            if named := _WRITER.search(base.read(64)):
                return f"{named[1].decode().title()} {named[2].decode()}"
    return None
