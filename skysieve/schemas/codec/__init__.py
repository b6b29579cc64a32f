"""Avro to columns and back, with no Python object per field. Schemas drive it: nothing here knows a survey."""
