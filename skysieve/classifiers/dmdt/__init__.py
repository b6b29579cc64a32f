"""Classes from the magnitude changes and time gaps of all pairs of points (Mahabal et al. 2011)."""
