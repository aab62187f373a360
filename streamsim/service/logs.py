"""Log lines on standard error: text, or JSON if `STREAMSIM_LOG_FORMAT` says so."""

import json
import logging
import os
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": super().format(record),
        }
        return json.dumps(line)


def configure(format: str | None = None) -> None:
    """A format that is given also holds for child processes."""
    if format:
        os.environ["STREAMSIM_LOG_FORMAT"] = format
    handler = logging.StreamHandler()
    if os.environ.get("STREAMSIM_LOG_FORMAT") == "json":
        handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], format="%(message)s", force=True)
    logging.getLogger("streamsim").setLevel(logging.INFO)
