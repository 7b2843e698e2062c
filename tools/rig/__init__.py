"""Real agents on one machine, for the demo, the benchmark and the tests."""
