"""Real and galactic scores, after the ATLAS Virtual Research Assistant (Stevance et al. 2025, arXiv:2506.09778)."""
