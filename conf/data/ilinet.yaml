# The CDC's ILINet, 1997 to 2023, as archived by the Reich Lab (MIT).
_target_: outbreaklab.data.sources.ilinet.Ilinet
