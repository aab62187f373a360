"""Writing a file whole or not at all, and leaving no part of it behind."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import BinaryIO

from streamsim.errors import InputError

_PREFIX = ".streamsim-draft-"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file to write. If all goes well, it becomes `path`, which only its owner can read.

    It has no name while it is written, so it goes with a process that is killed.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file; give a file's name")
    path = path.resolve()
    try:
        unnamed = TemporaryFile(dir=path.parent)  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another folder") from None
    with unnamed:
        _remove_abandoned_drafts(path.parent)
        yield unnamed
        unnamed.seek(0)
        _publish(unnamed, path)


def _publish(source: BinaryIO, path: Path) -> None:
    with NamedTemporaryFile(dir=path.parent, prefix=_PREFIX, delete=False) as draft:
        try:
            fcntl.flock(draft, fcntl.LOCK_EX)
            shutil.copyfileobj(source, draft)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A draft is locked before it is written, and for as long as its process lives."""
    for draft in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), draft.open("rb") as file:
            if draft.stat().st_size:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()
