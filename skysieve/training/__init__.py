"""Assembles labelled data through the pipeline, fits and evaluates models, and writes their cards."""
