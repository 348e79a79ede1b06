# The standard comparison on CASME: four classes, LOSO.
#   fer evaluate casme data/CASME --config casme
dataset: casme
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
