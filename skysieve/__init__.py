"""skysieve: a real-time broker for astronomical transients."""
