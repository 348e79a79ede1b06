# OFF-ApexNet: Gan et al., "OFF-ApexNet on Micro-Expression Recognition System", 2019. The kernel
# size of 5 is not checked against the paper. The recipe is ours: a short cosine schedule with
# mirroring, jitter and balanced classes.
network: offapexnet
epochs: 15
learning_rate: 3e-4
zoom: 0.05
shift: 0.03
