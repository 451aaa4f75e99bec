"""Reads the files that people bring beside a spec: constants, arrays and JSON."""
