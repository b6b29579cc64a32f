"""The pipeline, and what makes it durable: decisions, the store, the publisher."""
