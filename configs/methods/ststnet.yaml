# STSTNet on onset-to-apex flow, with mirroring and a little jitter.
network: ststnet
epochs: 60
learning_rate: 2e-3
zoom: 0.05
shift: 0.03
