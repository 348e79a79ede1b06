"""The fixed transforms, by the names that a method uses."""

from fer.features.base import Feature
from fer.features.dct import DCT
from fer.features.distances import Distances
from fer.features.flow import Flow
from fer.features.folded_flow import FoldedFlow
from fer.features.gabor import Gabor
from fer.features.lbp import LBP, LBPTOP
from fer.features.mdmo import MDMO
from fer.features.oriented import HOG, BiWOOF
from fer.features.pixels import Pixels
from fer.features.wavelet import Wavelet

FEATURES: dict[str, type[Feature]] = {
    "dct": DCT,
    "wavelet": Wavelet,
    "lbp": LBP,
    "lbptop": LBPTOP,
    "gabor": Gabor,
    "hog": HOG,
    "distances": Distances,
    "pixels": Pixels,
    "flow": Flow,
    "folded-flow": FoldedFlow,
    "biwoof": BiWOOF,
    "mdmo": MDMO,
}
