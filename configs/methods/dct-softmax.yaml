# The DCT branch under a softmax head.
network: branched
branches: [dct]
head: softmax
