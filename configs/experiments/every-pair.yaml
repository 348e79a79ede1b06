# Every feature for still images with every classifier, at their defaults.
#   fer evaluate table data/london/samples.csv --config configs/experiments/every-pair.yaml
methods:
  - grid:
      features: [alexnet, lbp, gabor, hog, dct, wavelet, distances, pixels]
      classifier: [svm, knn, kmeans, id3, lvq, hmm, hcrf]
