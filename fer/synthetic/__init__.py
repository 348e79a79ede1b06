"""Generated faces, clips and corpora, for the demo, tests and benchmarks."""
