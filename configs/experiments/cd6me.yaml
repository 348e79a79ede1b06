# CD6ME: twelve action units in six corpora, each left out in turn.
#   fer evaluate cd6me data/CASME data/CASME2 data/SAMM data/4DME data/MMEW data/CASME3 --config cd6me
dataset: cd6me
target: action-units
split: cross-dataset
seeds: 3
methods: [recommended, sssnet, offapexnet, ststnet, rcn-a, mdmo, flow+svm, lbptop+svm]
