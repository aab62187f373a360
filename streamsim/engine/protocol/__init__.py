"""From log entries to a batch, to a plan, to slices that are written under a fence."""
