"""Results as JSON-ready values, with the field names that Python has."""

from typing import Any

import numpy as np


def plain(result: Any) -> Any:
    if result is None or type(result) in (str, float, int):
        return result
    if hasattr(result, "_asdict"):
        result = result._asdict()
    elif isinstance(result, np.ndarray):
        return np.where(np.isnan(result), None, result).tolist()  # type: ignore[call-overload]
    if isinstance(result, dict):
        return {key: plain(value) for key, value in result.items()}
    return list(map(plain, result)) if isinstance(result, list | tuple) else result
