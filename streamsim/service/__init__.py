"""Running as a long-lived service: logs, metrics, signals and child processes."""
