"""One module per source. A source holds its options, and `load` returns a dataset."""
