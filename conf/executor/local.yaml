# Processes on this machine, by default one for each core.
backend: local
workers: null
