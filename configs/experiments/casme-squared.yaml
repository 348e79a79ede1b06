# The standard comparison on the micro-expressions of CAS(ME)2: four classes, LOSO.
#   fer evaluate casme-squared data/CASME-squared --config casme-squared
dataset: casme-squared
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
