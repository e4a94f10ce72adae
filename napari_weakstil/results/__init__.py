"""What is written about a scored slide."""
