"""Files in, and exports out."""
