# Rolling origins for series; grouped or stratified folds for tables, where they apply.
scheme: auto
refit_every: 4
