"""All that only `auto` needs: its plans, its agenda, and the way from data to a model in a given time."""
