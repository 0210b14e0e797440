"""The command. To add a verb, write a module with a function of the same name, and list it in `app.COMMANDS`."""

from bimarkov.cli.app import main

__all__ = ["main"]
