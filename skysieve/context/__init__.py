"""What is already known at a position: catalogues, hosts, dust."""
