# The best sampler of experiment=search_comparison. Options: docs/search.md.
sampler: tpe
trials: 50
