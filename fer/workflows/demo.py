"""Compare methods on drawn faces, through the real readers and detector, without a network."""

from pathlib import Path

from fer.core.progress import log
from fer.core.run import Run
from fer.synthetic.corpora import write_casme2, write_rafd
from fer.workflows.evaluate import evaluate

SUBJECTS = 8
STILL_METHODS = ("dct-softmax", "wavelet-hinge", "lbp+svm", "gabor+svm", "hog+knn", "distances+svm")
CLIP_METHODS = ("ststnet", "flow+svm", "bi-woof", "lbptop+svm")


def demo(out: Path | str = "runs/demo", *, overwrite: bool = False) -> list[Run]:
    """Draw synthetic stills and clips, laid out like RaFD and CASME II, and compare methods.

    Args:
        out: The folder for the drawn faces and the results.
        overwrite: Replace the results that it holds.

    Returns:
        The run on the stills, and the run on the clips.
    """
    data = Path(out, "data")
    log.info("drawing synthetic faces in %s", data)
    experiments = {
        "rafd": (write_rafd(data / "rafd", SUBJECTS, gazes=2), STILL_METHODS),
        "casme2": (write_casme2(data / "casme2", SUBJECTS, takes=2), CLIP_METHODS),
    }
    return [
        evaluate(
            dataset,
            root,
            methods=methods,
            out=Path(out, f"synthetic-{dataset}"),
            overwrite=overwrite,
        )
        for dataset, (root, methods) in experiments.items()
    ]
