"""What lets a private Ray on Linux start quickly: workers that are forks, and no agents that nobody asks."""
