"""The HTTP API and the dashboard: parse, call the Python interface, present."""
