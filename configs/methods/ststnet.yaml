# STSTNet: Liong et al., "Shallow Triple Stream Three-dimensional CNN (STSTNet) for Micro-expression
# Recognition", 2019. The paper trains for 500 epochs with Adam at 5e-5 in batches of 256. This is a
# shorter cosine schedule with mirroring, jitter and balanced classes.
network: ststnet
epochs: 60
learning_rate: 2e-3
zoom: 0.05
shift: 0.03
