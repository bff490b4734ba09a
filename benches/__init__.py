"""Benchmarks of ecsreact beside its peers; docs/performance.md describes them."""
