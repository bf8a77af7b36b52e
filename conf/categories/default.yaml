# Targets that follow from a forecast of counts. Ask for one with also=[NAME].
# FluSight's limits are those in force since the 2024-25 season.
wk flu hosp rate change:
  names: [large_decrease, decrease, stable, increase, large_increase]
  limits: {0: [0.3, 1.7], 1: [0.5, 3.0], 2: [0.7, 4.0], 3: [1.0, 5.0]}
  stable_count: 10
