"""The write side. Producers and readers import nothing here but `tuning`: the rest loads numba.

A batch goes `intake` → `resolve` → `steps` (with `rows`) → `commit`, driven by `consumer`.
"""
