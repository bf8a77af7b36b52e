# Your own symptom records, given symptom groups by the severity rule.
defaults:
  - records
  - /severity@rule: safe
  - _self_
