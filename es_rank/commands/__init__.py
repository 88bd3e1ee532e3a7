"""One module for each command, which only wires the stages together."""
