"""Alembic migrations of the tables that ans-tune keeps beside Optuna's."""
