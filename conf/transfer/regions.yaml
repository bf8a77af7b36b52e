# Pretrain on other locations of the same data:
#   transfer=regions data.locations=[a] transfer.order=[b,c] transfer.freeze=[encoder1]
by: locations
order: ???
freeze: []
steps: 600
