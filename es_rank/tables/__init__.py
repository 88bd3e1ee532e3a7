"""The scratch database in which batch stages hand each other tables."""
