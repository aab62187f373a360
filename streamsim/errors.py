"""Every error that streamsim raises on purpose."""

import re


class StreamsimError(Exception):
    """The root of them all."""


class InputError(StreamsimError, ValueError):
    """An argument, an event or a file is not valid. Nothing was changed."""


class SettingsError(InputError):
    """The request does not agree with the settings that the space was created with."""


class RetryableError(StreamsimError):
    """The same call may succeed later."""


class UnavailableError(RetryableError, ConnectionError):
    """Redis cannot be reached."""


class OverloadedError(RetryableError):
    """Redis is out of memory, or the workers are too far behind to accept more events."""


class BusyError(UnavailableError):
    """Redis is there, but is loading its data or running someone's long script."""


class LostReplyError(UnavailableError):
    """Redis was sent a write, and the connection broke before it answered."""


class OvertakenError(RetryableError):
    """The space changed under a long job in a way that the job cannot follow."""


class WaitTimeoutError(RetryableError, TimeoutError):
    """The events are logged, but were not visible in time."""


class ServerError(StreamsimError):
    """Redis refused a command, or is set up in a way that could lose data."""


class FormatError(StreamsimError):
    """The stored data has a format version that this release does not know."""


class LogLostError(StreamsimError):
    """Redis lost or reissued part of the log, so applying more of it could skip events."""


class DamageError(StreamsimError):
    """Something other than streamsim has changed a space's keys, or Redis ran half a commit."""

    def __str__(self) -> str:
        return f"the stored data is damaged ({self.args[0]}); run `streamsim rebuild`"


def quote(value: object) -> str:
    """Show a user's value in a message: escaped, and cut short if it is long."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge integer"
    text = repr(value.item() if hasattr(value, "item") and not getattr(value, "ndim", 1) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def for_space(message: str, space: str) -> str:
    """Make the commands that a message advises name the space, so that they can be run as is.

    >>> for_space("run `streamsim rebuild --compare both`", "shop")
    'run `streamsim rebuild --compare both --space shop`'
    """
    advice = r"`(streamsim (?:worker|rebuild|restore)(?![^`]*--space)[^`]*)`"
    return re.sub(advice, lambda found: f"`{found[1]} --space {space}`", message)
