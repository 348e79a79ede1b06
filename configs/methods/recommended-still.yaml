# The default for still images: the shipped model's embedding and LBP, weighted on inner folds.
members: [ferplus+svm, lbp+svm]
mirror: true
