"""The write side. All but `tuning` and `intake` loads numba, so producers and readers avoid it.

A `Consumer` takes a `Turn`, in which `Intake` makes a batch, and a `Writer` resolves that into a
plan, which the `Stages` put into a `Commit`, slice by slice.
"""
