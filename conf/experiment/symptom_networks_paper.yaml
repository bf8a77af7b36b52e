# @package _global_
# Demirbaga et al. (2024) as they ran it: 432 positive records, one split, and their unsafe rule.
defaults:
  - override /data: carbon_health
  - override /severity@data.rule: paper
  - override /model: tan

protocol: the paper's split, which flatters
data:
  cohort: positive
cv:
  holdout: 0.2
  shuffle_seed: 20
problem:
  _target_: outbreaklab.evaluation.columns.EveryColumn
  show_target: true

rivals:
  naive_bayes: {}
  # The paper's search broke ties between edge directions by chance, so its graph is given.
  paper_graph:
    model: hill_climb
    structure: fixed
    parents:
      cough: [fever, sob, diarrhea, fatigue, headache, loss_of_taste, runny_nose, muscle_sore, sore_throat]
      fever: [sob, symptom_group]
      sob: [symptom_group]
      fatigue: [symptom_group]
      headache: [diarrhea, fatigue, muscle_sore]
      loss_of_smell: [sob, runny_nose, sore_throat]
      loss_of_taste: [loss_of_smell, runny_nose]
      runny_nose: [headache, sore_throat]
      muscle_sore: [fever, diarrhea, fatigue]
      sore_throat: [diarrhea, fatigue, symptom_group]
      symptom_group: [diarrhea]
  hill_climb_k2: {model: hill_climb, score: k2, max_parents: null}
  hill_climb_bic: {model: hill_climb, score: bic, max_parents: null}

analyses:
  - _target_: outbreaklab.papers.networks.PaperChecks
    entries:
      - {model: naive_bayes, node: diarrhea, state: "yes", given: {symptom_group: 3}}
      - {model: naive_bayes, node: diarrhea, state: "yes", given: {symptom_group: 1}}
      - {model: tan, node: sob, state: "yes", given: {fever: "no", symptom_group: 1}}
      - {model: tan, node: sob, state: "no", given: {fever: "no", symptom_group: 1}}
      - {model: tan, node: headache, state: "yes", given: {cough: "no", symptom_group: 4}}
      - {model: paper_graph, node: fever, state: "yes", given: {sob: "no", symptom_group: 4}}
      - {model: paper_graph, node: fever, state: "no", given: {sob: "yes", symptom_group: 6}}
      - {model: paper_graph, node: headache, state: "yes", given: {diarrhea: "yes", fatigue: "yes", muscle_sore: "yes"}}
      - {model: paper_graph, node: headache, state: "yes", given: {diarrhea: "no", fatigue: "yes", muscle_sore: "yes"}}
