# @package _global_
# Six networks on the Carbon Health records in ten folds, and the PCR result as a real outcome.
defaults:
  - override /data: carbon_health
  - override /model: tan

rivals: [naive_bayes, hill_climb, neural_naive_bayes, neural_tan, neural_hill_climb]

parts:
  symptoms:
    data: {counted: true}
    problem:
      _target_: outbreaklab.evaluation.columns.EveryColumn
    analyses:
      - _target_: outbreaklab.papers.networks.EdgeStability
  pcr:
    data: {cohort: examined, target: covid19_test_results}
    rivals: &observed
      logistic: {name: logistic, _target_: sklearn.linear_model.LogisticRegression, max_iter: 1000}
      xgboost: {name: xgboost, _target_: outbreaklab.models.trees.XGBoost, depth: 3}
  pcr_with_vitals:
    data:
      cohort: examined
      target: covid19_test_results
      features: [cough, fever, sob, diarrhea, fatigue, headache, loss_of_smell, loss_of_taste,
        runny_nose, muscle_sore, sore_throat, age, temperature, pulse, sats]
    rivals: *observed
