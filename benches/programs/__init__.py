"""Whole programs, each written on ecsreact and on its rivals. `bench_programs.py` races them."""
