"""The write side. Producers and readers take from it only what does not load numba.

A `Consumer` takes a `Turn`, in which `Intake` makes a batch, and a `Writer` resolves that into a
plan. The `Reviewer` adds any features to be widened, and the `Stages` put it into a `Commit`,
slice by slice.
"""
