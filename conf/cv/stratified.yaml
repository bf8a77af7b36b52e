# Folds with equal shares of each class.
scheme: stratified
