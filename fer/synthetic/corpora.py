"""Small corpora of drawn faces, laid out like the real downloads and marked as synthetic.

Every writer returns its root. The same seed gives the same files, and the same first subjects
whatever their number. `scale` is the pictures' size as a share of the real one.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from fer.core.errors import UserError
from fer.core.files import SYNTHETIC_MARK
from fer.synthetic.actions import EXPRESSIONS, perform
from fer.synthetic.camera import Camera
from fer.synthetic.faces import Person

POSED_STRENGTH = (0.45, 1.0)  # of a full movement; each person has their own
MICRO_STRENGTH = (0.06, 0.25)
MICRO_STRAYS = 4  # unrelated units; with one, every flow method is nearly perfect

_RAFD = {
    "angry": "anger",
    "contemptuous": "contempt",
    "disgusted": "disgust",
    "fearful": "fear",
    "happy": "happiness",
    "neutral": "neutral",
    "sad": "sadness",
    "surprised": "surprise",
}
_GAZES = {"frontal": 0, "left": -1, "right": 1}
# Each label's expression and objective class.
_CASME2 = {
    "happiness": ("happiness", 1),
    "disgust": ("disgust", 4),
    "repression": ("repression", 5),
    "surprise": ("surprise", 2),
    "others": ("other", 3),
}
_SAMM = {
    "Anger": ("anger", 3),
    "Happiness": ("happiness", 1),
    "Other": ("repression", 5),
    "Surprise": ("surprise", 2),
    "Contempt": ("contempt", 7),
}
_CASME2_HEADER = (
    "Subject,Filename,,OnsetFrame,ApexFrame,OffsetFrame,,Action Units,Estimated Emotion"
)
_SAMM_HEADER = (
    "Subject,Filename,Inducement Code,Onset Frame,Apex Frame,Offset Frame,Duration,Micro,"
    "Action Units,Estimated Emotion,Objective Classes,Notes"
)
_SMIC = {
    "negative": ("disgust", "ne"),
    "positive": ("happiness", "po"),
    "surprise": ("surprise", "sur"),
}


def write_rafd(
    root: Path, subjects: int = 8, seed: int = 0, gazes: int = 3, scale: float = 1 / 3
) -> Path:
    """Write a frontal photograph of each subject, expression (8) and gaze (1 to 3)."""
    size = round(681 * scale), round(1024 * scale)
    for number, person, rng in _people(root, subjects, (seed, 0)):
        strength = rng.uniform(*POSED_STRENGTH)
        for gaze, label in product(list(_GAZES)[:gazes], _RAFD):
            actions = perform(_RAFD[label], strength, rng)
            picture = Camera(person, size, rng).photograph(actions, _GAZES[gaze])
            sex = ("male", "female")[number % 2]
            _save(picture, Path(root, f"Rafd090_{number:02}_Caucasian_{sex}_{label}_{gaze}.jpg"))
    return Path(root)


def write_casme2(
    root: Path,
    subjects: int = 6,
    seed: int = 0,
    takes: int = 1,
    frames: int = 12,
    scale: float = 0.4,
) -> Path:
    """Write `takes` clips of each subject and class (5), the coding sheet and objective classes."""
    size = round(640 * scale), round(480 * scale)
    coding: list[Sequence[object]] = [[name or None for name in _CASME2_HEADER.split(",")]]
    objective: list[Sequence[object]] = [["Subject", "Filename", "Objective Class"]]
    for number, person, rng in _people(root, subjects, (seed, 1)):
        for take, (episode, label) in product(range(1, takes + 1), enumerate(_CASME2, 1)):
            expression, group = _CASME2[label]
            subject, name = f"{number:02}", f"EP{episode:02}_{take:02}f"
            folder = Path(root, "CASME2_RAW_selected", f"sub{subject}", name)
            times = _write_clip(Camera(person, size, rng), expression, frames, folder, "img{}.jpg")
            coding.append([subject, name, None, *times, None, _units(expression), label])
            objective.append([subject, name, group])
    _write_sheet(Path(root, "CASME2-coding-20140508.xlsx"), "Sheet1", coding)
    _write_sheet(Path(root, "CASME2-ObjectiveClasses.xlsx"), "Sheet1", objective)
    return Path(root)


def write_samm(
    root: Path,
    subjects: int = 6,
    seed: int = 0,
    takes: int = 1,
    frames: int = 12,
    scale: float = 0.3,
) -> Path:
    """Write `takes` grey clips of each subject and class (5), and the sheet with its title rows."""
    size = round(960 * scale), round(650 * scale)
    rows: list[Sequence[object]] = [["Synthetic clips in the layout of SAMM"], *[[]] * 12]
    rows.append(_SAMM_HEADER.split(","))
    for number, person, rng in _people(root, subjects, (seed, 2)):
        for take, (stimulus, label) in product(range(1, takes + 1), enumerate(_SAMM, 1)):
            expression, group = _SAMM[label]
            subject = f"{number + 5:03}"
            name, pattern = f"{subject}_{stimulus}_{take}", subject + "_{:05}.jpg"
            camera, folder = Camera(person, size, rng), Path(root, "SAMM", subject, name)
            times = _write_clip(camera, expression, frames, folder, pattern, grey=True)
            units = _units(expression)
            rows.append(
                [subject, name, stimulus, *times, frames, "Micro - 1/2", units, label, group]
            )
    _write_sheet(Path(root, "SAMM_Micro_FACS_Codes_v2.xlsx"), "MICRO_ONLY", rows)
    return Path(root)


def write_smic(
    root: Path,
    subjects: int = 6,
    seed: int = 0,
    takes: int = 1,
    frames: int = 12,
    scale: float = 0.4,
) -> Path:
    """Write `takes` clips of each subject and class (3) for the high-speed camera."""
    size = round(640 * scale), round(480 * scale)
    for number, person, rng in _people(root, subjects, (seed, 3)):
        for take, label in product(range(1, takes + 1), _SMIC):
            expression, code = _SMIC[label]
            clips = Path(root, "SMIC_all_raw", "HS", f"s{number}", "micro", label)
            folder = clips / f"s{number}_{code}_{take:02}"
            _write_clip(Camera(person, size, rng), expression, frames, folder, "image{:06}.bmp")
    return Path(root)


def _people(
    root: Path, subjects: int, seed: tuple[int, int]
) -> Iterator[tuple[int, Person, np.random.Generator]]:
    """Mark the root as synthetic, then yield each subject's number, face and random stream."""
    mark = Path(root, SYNTHETIC_MARK)
    mark.parent.mkdir(parents=True, exist_ok=True)
    if not mark.exists() and any(mark.parent.iterdir()):
        raise UserError(f"{root} holds files that are not synthetic", "Name a new or empty folder.")
    mark.write_text("These faces are drawn by fer. Scores on them say nothing about real faces.\n")
    for number in range(1, subjects + 1):
        rng = np.random.default_rng((*seed, number))
        yield number, Person(rng), rng


def _write_clip(
    camera: Camera, expression: str, frames: int, folder: Path, pattern: str, grey: bool = False
) -> tuple[int, int, int]:
    """Write a micro-expression's frames, and return the numbers of its onset, apex and offset."""
    rng = camera.rng
    onset, apex = int(rng.integers(20, 200)), round(rng.uniform(0.35, 0.65) * (frames - 1))
    actions = perform(expression, rng.uniform(*MICRO_STRENGTH), rng, MICRO_STRAYS)
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(camera.film(actions, frames, apex), onset):
        _save(picture, folder / pattern.format(number), grey)
    return onset, onset + apex, onset + frames - 1


def _save(picture: np.ndarray, path: Path, grey: bool = False) -> None:
    image = Image.fromarray(picture)
    (image.convert("L") if grey else image).save(path, quality=92)


def _units(expression: str) -> str | int:
    units = [unit for unit in EXPRESSIONS[expression] if unit != 25]  # clips keep the lips closed
    return units[0] if len(units) == 1 else "+".join(map(str, units))


def _write_sheet(path: Path, title: str, rows: Sequence[Sequence[object]]) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append(row)
    book.save(path)
