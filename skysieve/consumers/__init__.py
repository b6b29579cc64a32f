"""How alerts get in: Kafka and file sources, and one adapter per survey."""
