"""Stopping when asked to."""

import logging
import signal
import threading
from collections.abc import Callable

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def stop_on_signal(stop: Callable[[], None]) -> None:
    """The first SIGINT or SIGTERM finishes the work in hand, and the second exits at once."""

    def stop_soon() -> None:
        logging.getLogger("streamsim").info(
            "Stopping after the work in hand. Signal again to stop now; nothing is lost."
        )
        stop()

    def handle(*_: object) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        threading.Thread(target=stop_soon).start()  # the interrupted code may hold a lock

    for each in STOP_SIGNALS:
        signal.signal(each, handle)
