# The standard comparison on CASME II: five classes, LOSO.
#   fer evaluate casme2 data/CASME2 --config casme2
dataset: casme2
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
