# Processes on this machine.
workers: null
