# Any timm backbone under a softmax head: --set backbone=NAME.
network: branched
backbone: resnet18
