"""Times streamsim beside its peers. Run it through `scripts/bench`."""
