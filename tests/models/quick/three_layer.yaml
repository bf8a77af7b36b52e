selection_trials: 6
tuning_trials: 2
trees: 5
max_rows: 120
