# Particle swarm optimisation.
defaults:
  - default
  - _self_

sampler: pso
