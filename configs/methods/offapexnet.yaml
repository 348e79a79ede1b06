# OFF-ApexNet on onset-to-apex flow.
network: offapexnet
epochs: 15
learning_rate: 3e-4
zoom: 0.05
shift: 0.03
