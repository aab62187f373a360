"""Whether a folder has room for the private server to write."""

import shutil
from pathlib import Path
from tempfile import TemporaryFile

# Redis takes back a write that did not fit, so a disk that is too full can still have some room.
_ROOM_BYTES = 8_000_000


def shortage(folder: Path) -> str | None:
    """What to say if the disk has too little room."""
    free = shutil.disk_usage(folder).free
    if free >= _needed_bytes(folder):
        return None
    return (
        f"the disk that holds {folder} is full, or nearly ({free / 1e6:.1f} MB free); "
        "free some space on it"
    )


def obstacle(folder: Path) -> str | None:
    """`shortage`, or what only a trial write can show, such as a quota."""
    if found := shortage(folder):
        return found
    try:
        with TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_needed_bytes(folder)))
    except OSError as error:
        return (
            f"the disk that holds {folder} takes no more data ({error.strerror}); "
            "free some space on it, or raise the limit"
        )
    return None


def _needed_bytes(folder: Path) -> int:
    return min(_ROOM_BYTES, shutil.disk_usage(folder).total // 4)
