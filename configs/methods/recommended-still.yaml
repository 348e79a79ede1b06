# The default for still images: the shipped model's backbone, with LBP for the detail that it lacks.
network: branched
from: ferplus
backbone: mobilenetv3_small_100.lamb_in1k
grey: true
shrink_to: 48
resolution: 112
branches: [lbp]
head: hinge
