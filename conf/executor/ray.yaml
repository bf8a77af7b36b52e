# A running Ray cluster at `address`, or else at RAY_ADDRESS. See docs/clusters.md.
backend: ray
address: null
workers: null
