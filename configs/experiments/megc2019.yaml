# The MEGC2019 composite: 442 clips, three classes, LOSO.
#   fer evaluate megc2019 data/CASME2 data/SAMM data/SMIC --config megc2019
dataset: megc2019
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
