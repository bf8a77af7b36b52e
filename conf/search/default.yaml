# TPE has the lowest held-out error in experiment=search_comparison. Options: docs/search.md.
sampler: tpe
trials: 50
