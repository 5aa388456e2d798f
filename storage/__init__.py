"""Schema migrations and a PostgreSQL set-up. Installed as `ans_tune.storage`."""
