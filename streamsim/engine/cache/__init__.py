"""A worker's copy of parts of its shard."""
