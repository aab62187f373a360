"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp

from streamsim.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which only its owner can read. If all goes well, it becomes `path`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file; give a file's name")
    path = path.resolve()
    try:
        descriptor, name = mkstemp(dir=path.parent, prefix=".streamsim-")
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another folder") from None
    try:
        yield Path(name)
        os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)
