"""Results as JSON-ready values, with the field names that Python has."""

from typing import Any


def plain(result: Any) -> Any:
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, dict):
        return {key: plain(value) for key, value in result.items()}
    return list(map(plain, result)) if isinstance(result, list | tuple) else result
