# The standard comparison on CAS(ME)3 part A: three classes, LOSO.
#   fer evaluate casme3 data/CASME3 --config casme3
dataset: casme3
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
