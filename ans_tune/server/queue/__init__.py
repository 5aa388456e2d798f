"""The server's queue of studies, and the processes that run them through the same API as a local study."""
