"""One reader for each tool's outline files. All give level-0 pixels."""
