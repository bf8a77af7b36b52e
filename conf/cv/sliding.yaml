# Rolling origins that see only the last `window` steps.
scheme: rolling
refit_every: 4
window: 104
