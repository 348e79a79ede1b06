# MMNet: Li et al., "MMNet: Muscle Motion-Guided Network for Micro-Expression Recognition", 2022.
# It reads the onset and apex frames, and wants a GPU. The layers, optimiser and length are those of
# its authors' code, which keeps each fold's best test epoch and also jitters the two frames in
# time. This keeps the last epoch, decays the rate by a cosine, and balances the classes.
network: mmnet
size: 224
epochs: 74
learning_rate: 8e-4
weight_decay: 0.6
rotate: 3
shift: 0.067
