"""Every way in which a cell can say that it has no value."""

# Nothing at all, or how a missing value prints once a column has been turned into text.
BLANKS = frozenset({"", "nan", "NaN", "<NA>", "NaT"})

# What a spreadsheet leaves where a formula failed.
SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)

# Written marks of absence. Each could also be a class: NA is North America.
ABSENCE_MARKS = frozenset({"NA", "N/A", "n/a", "NULL", "null", "?"})

# What people and database dumps type in an empty cell. Among labels, "none" is as often a class.
FILLERS = frozenset({"none", "-", "--", "–", "—", ".", "\\n"})

_MISSING_FEATURES = frozenset(mark.lower() for mark in BLANKS | SPREADSHEET_ERRORS | ABSENCE_MARKS | FILLERS)


def is_null(value: object) -> bool:
    """None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ == "NAType":
        return True
    return not hasattr(value, "__len__") and bool(value != value)


def is_missing(value: object) -> bool:
    """A null or blank text: missing wherever it stands."""
    if isinstance(value, str):
        return value.strip() in BLANKS
    return is_null(value)


def is_missing_feature(text: str) -> bool:
    """Whether a tidy cell of a feature's column is any of the marks, in any letter case."""
    return text.lower() in _MISSING_FEATURES
