# The default for flow maps and clips. It is linear, so its model file holds no training sample.
features: folded-flow
classifier: svm
kernel: linear
C: [0.3, 1, 3]
balanced: [1, 0.5, 0]
clip: flow
