"""What a valid event is: the one place that checks ids, ratings and times."""
