"""Open slides, read their pixels and tell tissue from glass."""
