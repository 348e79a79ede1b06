# The wavelet branch under a hinge head.
network: branched
branches: [wavelet]
head: hinge
