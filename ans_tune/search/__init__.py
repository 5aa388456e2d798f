"""What to try and what to stop. Needs neither Ray, torch nor a database."""
