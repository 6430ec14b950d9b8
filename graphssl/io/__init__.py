"""Files, to and from a `Dataset`: read without unpickling, and written whole or not at all."""
