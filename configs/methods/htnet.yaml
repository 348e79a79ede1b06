# HTNet: Wang et al., "HTNet for Micro-Expression Recognition", 2024. It has 140 M weights and wants
# a GPU; width=32 has 2.2 M. The layers are those of its authors' code, but the four regions lie at
# fixed places on the aligned face, not around detected landmarks. That code trains for 800 epochs
# at 5e-5 and keeps each fold's best test epoch. This keeps the last epoch of a short cosine
# schedule, with mirroring, jitter and balanced classes.
network: htnet
epochs: 60
learning_rate: 5e-5
zoom: 0.05
shift: 0.03
