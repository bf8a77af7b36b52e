# A local clone of any hubverse hub.
_target_: outbreaklab.hubs.source.Hub
path: ???
target: null
