# Learn from the dataset alone.
donors: {}
