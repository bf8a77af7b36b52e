# Folds that keep each value of data.group together.
scheme: grouped
