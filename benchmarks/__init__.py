"""Benchmarks of sgsim beside its peers: run `python -m benchmarks`."""
