"""The library's speed targets and the papers' tables. Run `python -m benchmarks --help`."""
