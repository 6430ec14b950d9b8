"""Approximate search of large dense data: k-means cells, scanned with 8-bit products."""
