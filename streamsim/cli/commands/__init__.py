"""The commands, as plain functions. `cli.app` lists them, and `cli.command` calls them."""
