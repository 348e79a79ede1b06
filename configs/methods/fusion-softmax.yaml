# AlexNet, DCT and wavelets under a softmax head.
network: branched
backbone: alexnet
branches: [dct, wavelet]
head: softmax
