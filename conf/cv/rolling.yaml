# Rolling origins with an expanding window.
scheme: rolling
refit_every: 4
