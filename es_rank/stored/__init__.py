"""What an update and a search agree on: everything that es_rank keeps in the engine."""
