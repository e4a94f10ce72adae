"""The `weakstil` command. Heavy libraries are imported inside each command, so --help is quick."""
