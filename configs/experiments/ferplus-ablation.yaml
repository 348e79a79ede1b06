# The AlexNet, DCT and wavelet fusion network on FER+, and the same without each branch.
#   fer evaluate ferplus data/ferplus.zip --config ferplus-ablation
dataset: ferplus
methods:
  - fusion-softmax
  - {name: without-alexnet, extends: fusion-softmax, backbone: none}
  - {name: without-dct, extends: fusion-softmax, branches: [wavelet]}
  - {name: without-wavelet, extends: fusion-softmax, branches: [dct]}
  - alexnet-softmax
set: {size: 48, freeze: all, mirror: false, balance: none, epochs: 10, batch_size: 64}
