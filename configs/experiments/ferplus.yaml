# The first stage of the shipped model. checkpoints/README.md describes the others.
#   fer train ferplus data/ferplus.zip --config ferplus --out ferplus.safetensors
dataset: ferplus
protocol: all-votes
validation: 0.04
licence: >-
  For research and evaluation. Trained on FER2013 images (Goodfellow et al., 2013), which state no
  licence, with FER+ labels (Barsoum et al., 2016; MIT), from timm's ImageNet weights.
methods:
  - name: ferplus
    network: branched
    backbone: mobilenetv3_small_100.lamb_in1k
    size: 48
    grey: true
    resolution: 112
    freeze: none
    dropout: 0.2
    epochs: 30
    batch_size: 64
    learning_rate: 1.5e-3
    weight_decay: 0.05
    balance: none
    rotate: 12
    zoom: 0.12
    shift: 0.06
    brightness: 0.25
    erase: 0.25
