# The published methods on MEGC2019's 442 flow maps, with nothing chosen on test data.
#   fer evaluate table data/megc2019-flow/samples.csv --config leaderboard
# The maps have 28 x 28 pixels, so no network enlarges them. RCN-A and HTNet are narrower than
# published, to suit two CPU cores. MMNet is missing because it reads frames.
input: flow
split: loso
methods:
  - recommended-flow
  - bi-woof
  - mdmo
  - ststnet
  - offapexnet
  - {extends: sssnet, flow_size: 28, resolution: 28}
  - {name: rcn-a-narrow, extends: rcn-a, flow_size: 28, resolution: 28, width: 32, pooled_side: 6}
  - {name: htnet-narrow, extends: htnet, width: 32, epochs: 10, learning_rate: 5e-4}
  - {extends: dual-inception, precision: bfloat16}
  - {extends: featref, precision: bfloat16}
