"""Trying streamsim out, away from the user's data: the demo's sample, and evaluation."""
