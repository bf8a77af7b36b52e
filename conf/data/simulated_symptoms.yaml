# Simulated symptom records, with a symptom group, a temperature and a test result.
defaults:
  - /severity@rule: safe
  - _self_

_target_: outbreaklab.data.sources.simulated_symptoms.SimulatedSymptoms
records: 3000
