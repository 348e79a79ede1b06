# The network given with --from, trained further. This is what --from does without --method.
network: inherited
freeze: none
epochs: 10
learning_rate: 1e-3
backbone_learning_rate: 2e-4
