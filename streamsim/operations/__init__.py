"""Looking after a space: verifying, rebuilding, backing up and dropping it."""
