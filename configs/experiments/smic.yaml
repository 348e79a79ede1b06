# The standard comparison on SMIC-HS: three classes, LOSO.
#   fer evaluate smic data/SMIC --config smic
dataset: smic
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
