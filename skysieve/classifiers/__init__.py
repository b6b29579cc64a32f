"""Features and models: arrays in, arrays out."""
