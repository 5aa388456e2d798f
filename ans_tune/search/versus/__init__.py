"""A comparison of methods: what it trains next, and what its trials have shown."""
