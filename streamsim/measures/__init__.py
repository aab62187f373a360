"""Pure mathematics on sums. Nothing here does I/O."""
