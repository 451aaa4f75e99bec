"""Turns results into the fields, rows and lines of a `Report`."""
