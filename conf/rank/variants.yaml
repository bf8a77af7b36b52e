# Rank 1 has the lowest score. These criteria lower it, and all others raise it.
best: lowest
missing: median
lowers:
  - new_tests
  - total_vaccinations
  - people_vaccinated
  - people_fully_vaccinated
  - stringency_index
  - human_development_index
  - life_expectancy
  - gdp_per_capita
