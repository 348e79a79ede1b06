# FeatRef: Zhou et al., "Feature Refinement: An Expression-Specific Feature Learning and Fusion
# Method for Micro-Expression Recognition", 2022. We found no code, so this follows its outline:
# attention and a detector for each class, then a sum. The widths of the dense layers, the scale of
# the attention and the weight of the detectors' loss are not checked against the paper. The recipe
# is that of dual-inception.
network: featref
epochs: 8
learning_rate: 1e-3
zoom: 0.05
shift: 0.03
