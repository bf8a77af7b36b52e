"""The SHSOA paper's predictor: selected features, then an SVM, neighbours and boosted trees.

`forecaster` holds the model that configs name, and `estimators` its scikit-learn forms.
"""
