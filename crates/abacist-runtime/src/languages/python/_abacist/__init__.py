"""Runs one Python program inside a sandbox, and reports its value or its error.

Nothing here guards the host: the kernel does. Every command waits for these modules to load, so
they use the C halves of `ast`, `ctypes`, `json` and `symtable`, whose Python halves together take
longer to import than the interpreter takes to start. The rest is imported when it is needed.
"""
