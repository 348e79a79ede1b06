# The 2012 AlexNet, with local response normalisation, trained from scratch.
network: branched
backbone: alexnet2012
weights: none
dropout: 0.5
learning_rate: 2e-4
