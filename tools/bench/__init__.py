"""prorata's benchmark. Run it with tools/benchmark."""
