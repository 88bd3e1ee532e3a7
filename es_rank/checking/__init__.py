"""What is wrong with the logs or the engine, each with its fix."""
