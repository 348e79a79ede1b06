# SSSNet: Varanka et al., "Data Leakage and Evaluation Issues in Micro-Expression Analysis", 2023.
# The layers are those of its authors' MEB. They train for 200 epochs with Adam at 1e-4 and no
# augmentation; this is a shorter cosine schedule with mirroring, jitter and balanced classes.
network: sssnet
flow_size: 64
epochs: 30
learning_rate: 2e-3
zoom: 0.05
shift: 0.03
