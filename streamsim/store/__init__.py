"""All that knows Redis: connections, keys, byte layouts, the log, leases and the local server."""
