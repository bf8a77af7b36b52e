# @package _global_
# Two FluSight seasons replayed with the MLP, pretrained on ILINet.
defaults:
  - override /data: flusight
  - override /transfer: ilinet
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
rivals: [seasonal_naive]
