# Shuffled folds of rows.
scheme: kfold
