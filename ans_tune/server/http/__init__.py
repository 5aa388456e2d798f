"""The guard, tokens, TLS, request bodies and the cache of answers. It needs no database and no Ray."""
