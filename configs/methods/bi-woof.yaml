# Bi-weighted oriented optical flow with a linear SVM (Liong et al., 2018).
features: biwoof
classifier: svm
kernel: linear
C: [0.1, 1, 10]
