"""How far readers agree with each other, and the model with them, as TIL ring studies report it."""
