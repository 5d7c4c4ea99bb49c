"""One module of benchmarks a topic."""
