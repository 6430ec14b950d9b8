"""Turns columns into the matrix that the search sees, in a way that new rows can repeat."""
