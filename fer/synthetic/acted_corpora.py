"""Semi-synthetic corpora: real photos of faces, warped by known movements."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fer.core.files import SYNTHETIC_MARK, write_text
from fer.core.spreadsheets import write_csv
from fer.synthetic.acting import ACTIONS, Actor, Movement, Portrait, head_drift

_NOTICE = "Semi-synthetic: photos of faces, warped by known movements.\n"
_COLUMNS = ["path", "subject", "fps", "label", "onset", "apex", "offset"]
_SMIC_CLASSES = {
    ("negative", "ne"): ["brow lower", "nose wrinkle", "lip corner down"],
    ("positive", "po"): ["smile"],
    ("surprise", "sur"): ["brow raise"],
}


def random_movement(
    action: str, onset: float, seconds: float, pixels: float, random: np.random.Generator
) -> Movement:
    """Return an action with a random apex, side, reach, direction and course."""
    return Movement(
        action,
        onset,
        onset + seconds * random.uniform(0.3, 0.65),
        onset + seconds,
        pixels,
        sides=random.choice(["both", "left", "right"], p=[0.6, 0.2, 0.2]),
        reach=random.uniform(0.12, 0.25),
        turn=random.uniform(-0.35, 0.35),
        course=random.choice(["smooth", "linear", "held"], p=[0.5, 0.3, 0.2]),
    )


def write_frames(folder: Path, frames: Iterable[np.ndarray], name: str, first: int = 1) -> None:
    """Write RGB frames as images; `name` is like `img{}.jpg`."""
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, first):
        file = folder / name.format(number)
        file.write_bytes(cv2.imencode(file.suffix, cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1].data)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: int, quality: int = 18) -> None:
    """Write RGB frames as H.264 at this constant rate factor."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": str(quality), "preset": "veryfast"})
        for number, frame in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def write_acted_smic(
    root: Path,
    portraits: Sequence[Portrait],
    clips_per_class: int = 3,
    seed: int = 0,
    size: tuple[int, int] = (320, 320),
) -> pd.DataFrame:
    """Write clips of 0.3 to 1 pixel at 100 fps in SMIC's raw layout, a subject per portrait.

    The noise is 2 grey levels, and the head drifts by 1 to 3 pixels. Returns the truth, which is
    also in `truth.csv`.
    """
    random = np.random.default_rng(seed)
    rows = []
    for subject, portrait in enumerate(portraits, 1):
        actor = Actor(portrait, size)
        for (label, code), actions in _SMIC_CLASSES.items():
            for clip in range(1, clips_per_class + 1):
                times = np.arange(random.integers(15, 51)) / 100
                pixels, first = random.uniform(0.3, 1), int(random.integers(100_000, 900_000))
                movement = random_movement(random.choice(actions), 0, times[-1], pixels, random)
                head = head_drift(times, random.uniform(1, 3), random)
                path = f"HS/s{subject}/micro/{label}/s{subject}_{code}_{clip:02}"
                frames = actor.perform([movement], times, head, 2, random)
                write_frames(root / path, frames, "image{}.bmp", first)
                apex, last = first + round(movement.apex * 100), first + len(times) - 1
                rows.append((path, f"s{subject}", 100, label, first, apex, last))
    truth = pd.DataFrame(rows, columns=_COLUMNS)
    write_csv(truth, root / "truth.csv")
    write_text(root / SYNTHETIC_MARK, _NOTICE)
    return truth


def random_script(seconds: float, events: bool, random: np.random.Generator) -> list[Movement]:
    """Return a blink every 1.5 to 5 seconds and, independently, events of 0.5 to 1.5 pixels."""
    script = []
    time = random.uniform(0.5, 3)
    while time < seconds - 0.5:
        length = random.uniform(0.15, 0.35)
        action, pixels = ("blink", (0, 0.6)) if random.random() < 0.6 else ("squeeze", (3, 6))
        reach = 0.2 if action == "blink" else random.uniform(0.08, 0.13)
        apex, offset = time + 0.35 * length, time + length
        script.append(Movement(action, time, apex, offset, random.uniform(*pixels), reach=reach))
        time += random.uniform(1.5, 5)
    time = random.uniform(0.7, 2)
    while events:
        length = random.uniform(0.16, 0.48) if random.random() < 0.65 else random.uniform(0.6, 2.5)
        if time + length > seconds - 0.5:
            break
        action = random.choice(list(ACTIONS))
        script.append(random_movement(action, time, length, random.uniform(0.5, 1.5), random))
        time += length + random.uniform(0.6, 3)
    return script


def write_long_videos(
    root: Path,
    portraits: Sequence[Portrait],
    seconds: float = 20,
    seed: int = 0,
    size: tuple[int, int] = (320, 320),
    rates: Sequence[int] = (30, 25, 60, 30, 100, 25, 50, 200),
    events: bool = True,
) -> Path:
    """Write an H.264 video of each portrait, and return the table of its events.

    The noise is 2 grey levels, the head drifts by 3 to 8 pixels, and the eyes blink.
    """
    root.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = []
    for index, portrait in enumerate(portraits):
        random = np.random.default_rng([seed, index])
        fps, path = rates[index % len(rates)], f"{portrait.name}.mp4"
        times = np.arange(round(seconds * fps)) / fps
        script = random_script(seconds, events, random)
        head = head_drift(times, random.uniform(3, 8), random)
        write_video(root / path, Actor(portrait, size).perform(script, times, head, 2, random), fps)
        intervals = [
            (m.action, *(round(time * fps) for time in (m.onset, m.apex, m.offset)))
            for m in script
            if m.action in ACTIONS
        ]
        rows += [(path, portrait.name, fps, *each) for each in intervals or [("",) * 4]]
    table = root / "events.csv"
    write_csv(pd.DataFrame(rows, columns=_COLUMNS), table)
    write_text(root / SYNTHETIC_MARK, _NOTICE)
    return table
