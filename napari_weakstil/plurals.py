"""Counts in sentences."""


def count_of(number: int, one: str, several: str | None = None) -> str:
    """As "1 tile" or "1,200 tiles". Give `several` where more than an s changes."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"
