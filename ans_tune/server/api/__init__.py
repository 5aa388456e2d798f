"""`serve`: its REST routes, and how it starts and stops."""
