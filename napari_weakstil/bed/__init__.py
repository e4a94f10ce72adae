"""The tumor bed and its file formats."""
