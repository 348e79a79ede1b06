# The default for flow maps and clips: the mean of three SVMs, on different features of the flow.
# They are linear, so the model file holds no training sample.
weighting: equal
members:
  - &svm
    name: folded-flow
    features: folded-flow
    classifier: svm
    kernel: linear
    C: [0.3, 1, 3]
    balanced: [1, 0.5, 0]
    clip: flow
  - {<<: *svm, name: biwoof, features: biwoof, mirror: true}
  - {<<: *svm, name: hog, features: hog, mirror: true}
