# The tables of Hernández-Travieso et al. (2013), under the paper's splits and under LOSO.
#   fer evaluate rafd data/RaFD --config hernandez-travieso-2013
dataset: rafd
protocol: frontal
split: [sample-holdout:0.5, sample-holdout:0.6, loso] # the paper trains on 50% and on 40%
seeds: 3
set:
  detector: cascade

methods:
  - name: distances
    features: distances
    classifier: svm
    grid:
      kernel: [linear, rbf]

  # Every coefficient of each whole segment, with its sign, as the paper describes.
  - &dct
    name: dct
    features: dct
    high_pass: true
    blocks: null
    coefficients: null
    signed: true
    classifier: svm
    grid: &every
      kernel: [linear, rbf]
      segments: [TP, DOLOBO, DOBO, LOBO, FR, DO, LO]
  - &haar
    name: haar
    features: wavelet
    wavelet: haar
    levels: 1
    blocks: null
    signed: true
    classifier: svm
    grid: *every
  - &bior
    <<: *haar
    name: bior4.4
    wavelet: bior4.4

  # The paper fuses its best linear classifiers. Here inner folds choose them and their weights.
  - name: fusion
    members:
      - <<: *dct
        grid: &candidates
          kernel: [linear]
          segments: [TP, DOLOBO, DOBO, LOBO]
      - <<: *haar
        grid: *candidates
      - <<: *bior
        grid: *candidates
