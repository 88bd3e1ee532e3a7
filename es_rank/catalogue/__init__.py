"""What the user's index holds."""
