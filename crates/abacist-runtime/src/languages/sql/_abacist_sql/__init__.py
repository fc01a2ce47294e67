"""Runs one SQL program on DuckDB inside a sandbox, and reports its last result or its error."""
