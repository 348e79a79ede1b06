# AlexNet conv1 to conv5 under a hinge head.
network: branched
backbone: alexnet
head: hinge
