# Which parts of the face carry the expression? A linear SVM on each segment set.
#   fer evaluate table data/london/samples.csv --config configs/experiments/segment-ablation.yaml
methods:
  - classifier: svm
    grid:
      features: [lbp, hog, dct, wavelet]
      segments: [face, TP, DOLOBO, DOBO, LOBO, FR, DO, LO, mouth]
