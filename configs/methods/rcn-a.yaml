# RCN-A: Xia et al., "Revealing the Invisible with Model and Data Shrinking for Composite-Database
# Micro-Expression Recognition", 2020. The layers are the defaults of its authors' code, which
# trains for 100 epochs with SGD at 5e-4. This is a shorter cosine schedule with AdamW, mirroring,
# jitter and balanced classes.
network: rcn-a
flow_size: 60
epochs: 15
learning_rate: 3e-3
zoom: 0.05
shift: 0.03
