"""Reading a hubverse hub: its rules, its target data and its submitted forecasts."""
