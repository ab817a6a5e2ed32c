"""From a ground model and its trials to posterior answers."""
