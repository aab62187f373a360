"""The write side. All but `tuning` and `intake` loads numba, so producers and readers avoid it.

A batch goes `intake` → `resolve` → `steps` (with `rows`) → `commit`, driven by `consumer`.
"""
