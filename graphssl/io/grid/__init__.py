"""Cells in rows under a header, as in CSV and spreadsheets: which rows are the header, the data, and neither.

A row is left out only where it cannot be data, and is then named in the remarks. Where that is unclear, the
message names the line and the option that settles it.
"""
