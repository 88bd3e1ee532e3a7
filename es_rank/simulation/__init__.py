"""A closed loop of simulated clicks, for comparing rankings."""
