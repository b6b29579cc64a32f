"""The Bayesian network of Mahabal et al. (2011)."""
