"""The programs that run inside the sandbox, beside a command.

They start with every command, so they import as little as they can.
"""
