"""How a row came by its label."""

STATUSES = ("given", "inferred", "distant", "unreached", "repaired")
GIVEN, INFERRED, DISTANT, UNREACHED, REPAIRED = range(len(STATUSES))
