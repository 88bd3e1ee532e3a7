"""Take the index and the side index from one model to the next."""
