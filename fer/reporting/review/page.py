"""The review as one HTML file that loads nothing, and that only its owner may read."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from fer.core.files import replacing
from fer.core.version import __version__
from fer.reporting.page import templates
from fer.reporting.review.pictures import Pictures
from fer.reporting.review.ranking import Ranking


def write_review(ranking: Ranking, pictures: Pictures, path: Path) -> None:
    ids = [sample.id for sample in ranking.samples]
    methods = [
        {
            "label": entry.label,
            "outside": entry.info.outside,
            "slots": pictures.slots.get(entry.method, []),
            "answers": answers,
        }
        for entry, answers in ranking.answers.items()
    ]
    script = (files("fer.reporting") / "templates/review.js").read_text("utf-8")
    parts = (
        templates()
        .get_template("review.html")
        .generate(
            ranking=ranking,
            pictures=pictures,
            data={
                "exact": ranking.reviewing.exact,
                "samples": ranking.samples,
                "frames": [pictures.frames.get(id_, "") for id_ in ids],
                "methods": methods,
            },
            albums=([album.get(id_) for id_ in ids] for album in pictures.albums),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )
    )
    with replacing(path) as temporary:
        temporary.touch(mode=0o600, exist_ok=False)  # before it holds a face
        with temporary.open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
