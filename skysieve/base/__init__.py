"""Units, time, sky geometry, and the one reader and writer of users' tables."""
