"""Pictures of a result: an HTML page and matplotlib figures."""
