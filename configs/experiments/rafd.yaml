# The standard comparison on RaFD: frontal images, eight classes, LOSO.
#   fer evaluate rafd data/RaFD --config rafd
dataset: rafd
seeds: 3
methods: [recommended-still, fusion-softmax, fusion-hinge, alexnet+svm, lbp+svm]
