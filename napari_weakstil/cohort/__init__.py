"""A folder of slides, and the reader's work on each."""
