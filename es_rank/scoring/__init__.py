"""The multipliers, as the engine's functions and as numbers."""
