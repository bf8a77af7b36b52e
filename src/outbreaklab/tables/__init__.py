"""Models of tables, Bayesian networks, symptom rules and ranking."""
