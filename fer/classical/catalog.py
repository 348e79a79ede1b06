"""The classifiers by name."""

from fer.classical.base import Classifier
from fer.classical.hcrf import HCRF
from fer.classical.hmm import HMM
from fer.classical.id3 import ID3
from fer.classical.knn import KNN
from fer.classical.prototypes import LVQ, KMeansClassifier
from fer.classical.svm import SVM

CLASSIFIERS: dict[str, type[Classifier]] = {
    "svm": SVM,
    "knn": KNN,
    "kmeans": KMeansClassifier,
    "id3": ID3,
    "lvq": LVQ,
    "hmm": HMM,
    "hcrf": HCRF,
}
