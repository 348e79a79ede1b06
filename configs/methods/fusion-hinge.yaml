# AlexNet, DCT and wavelets under a hinge head.
network: branched
backbone: alexnet
branches: [dct, wavelet]
head: hinge
