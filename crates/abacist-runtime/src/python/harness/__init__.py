"""Runs one Python program inside a sandbox, and reports its value or its error.

Nothing here guards the host: the kernel does. Every command waits for these modules to load, so
they import little, and the rest only when it is needed.
"""
