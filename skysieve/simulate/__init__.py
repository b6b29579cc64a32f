"""A synthetic sky that writes real packet formats."""
