"""What tests and benchmarks run the product on: its command, servers, and stand-ins for workers."""
