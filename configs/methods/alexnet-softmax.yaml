# AlexNet conv1 to conv5 under a softmax head.
network: branched
backbone: alexnet
head: softmax
