"""The three web servers: a team's queue, the dashboard and an exported model."""
