"""Files: read without unpickling, written whole or not at all."""
