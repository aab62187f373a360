"""Moving events from Kafka into the log."""
