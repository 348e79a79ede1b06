# The DCT branch under a hinge head.
network: branched
branches: [dct]
head: hinge
