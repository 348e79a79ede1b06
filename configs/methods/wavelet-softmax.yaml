# The wavelet branch under a softmax head.
network: branched
branches: [wavelet]
head: softmax
