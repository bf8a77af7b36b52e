# A local clone of any hubverse hub.
_target_: outbreaklab.data.sources.hub.Hub
path: ???
target: null
