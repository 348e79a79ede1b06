# MDMO: Liu et al., "A Main Directional Mean Optical Flow Feature for Spontaneous Micro-Expression
# Recognition", 2016. The paper averages over all frames, in 36 regions that follow landmarks. This
# reads the flow from onset to apex, on a 6 x 6 grid, and chooses C on inner folds.
features: mdmo
classifier: svm
kernel: poly
degree: 2
C: [0.1, 1, 10]
