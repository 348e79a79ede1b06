# Dual-Inception: Zhou et al., "Dual-Inception Network for Cross-Database Micro-Expression
# Recognition", 2019. The layers are those of xly135846/MEGC2019, except that a stream reads its
# flow component as one channel, not as a three-channel picture. That code trains for 40 epochs at
# 1e-4 in batches of 3, and keeps the best epoch on held-out subjects. This keeps the last epoch of
# a shorter cosine schedule, with mirroring, jitter and balanced classes.
network: dual-inception
epochs: 8
learning_rate: 1e-3
zoom: 0.05
shift: 0.03
