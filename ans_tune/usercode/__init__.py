"""Finding, fingerprinting and sending users' code."""
