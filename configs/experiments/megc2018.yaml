# MEGC2018: the composite and the cross-database task, five objective classes.
#   fer evaluate megc2018 data/CASME2 data/SAMM --config megc2018
dataset: megc2018
split: [loso, cross-dataset]
seeds: 3
methods: [recommended-flow, ststnet, offapexnet, bi-woof, lbptop+svm]
