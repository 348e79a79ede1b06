# The standard comparison on SAMM: five classes, LOSO.
#   fer evaluate samm data/SAMM --config samm
dataset: samm
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
