"""The wording of errors about data that cannot be read."""

from ..._errors import FormatError, shown


def printable(text: str) -> str:
    """Text from a file, made safe for a message."""
    return text[:300] if text.isprintable() else shown(text)


def damaged(reason: str) -> FormatError:
    return FormatError(f"the data is damaged: {reason}; use another copy")
