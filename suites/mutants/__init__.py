"""Measures how many small slips in a collector's source `heapstress certify` catches; see docs/mutants.md."""
