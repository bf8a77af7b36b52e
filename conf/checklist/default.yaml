# Loosely after the six clusters of Sudre et al. (2021). Each level adds to the one before.
symptoms:
  sob: Breathlessness
  chest_pain: Chest pain
  confusion: Confusion
  headache: Headache
  loss_of_smell: Loss of smell
  cough: Cough
  sore_throat: Sore throat
  muscle_sore: Muscle pain
  fever: Fever
  diarrhea: Diarrhea
  fatigue: Fatigue
  loss_of_appetite: Loss of appetite
  abdominal_pain: Abdominal pain
  hoarseness: Hoarseness

levels:
  - {name: "flu-like, without fever", adds: [headache, loss_of_smell, cough, sore_throat, muscle_sore]}
  - {name: "flu-like, with fever", adds: [fever]}
  - {name: gastrointestinal, adds: [diarrhea]}
  - {name: "severe, with fatigue", adds: [fatigue]}
  - {name: "severe, with confusion", adds: [confusion, sob]}
  - {name: "severe, abdominal and respiratory", adds: [loss_of_appetite, abdominal_pain]}

# Each of these alone gives a warning to seek care, and at least this level.
at_least: {sob: 5, confusion: 5, chest_pain: 4}
