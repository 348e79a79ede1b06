"""Which long video a name in someone else's table stands for."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import PurePosixPath

from fer.core.files import VIDEO_SUFFIXES
from fer.core.samples import Sample
from fer.datasets.labels import label_key, subject_key


def _numbers(text: str) -> Hashable:
    """Return the numbers in a name, so that `s15`, `15` and `sub015` match."""
    return tuple(map(int, re.findall(r"\d{1,18}", text))) or label_key(text)


def _may_be_of(video: Sample, subject: str) -> bool:
    if not subject or not video.subject or subject == video.person:
        return True
    key = _numbers if subject.isdecimal() or video.subject.isdecimal() else subject_key
    return key(subject) == key(video.subject)


class VideoNames:
    """Finds a video by its id, its path on any machine, `SUBJECT/NAME` or its name alone.

    Args:
        numbered: The numbers in a name identify it, so that `s15_0101` is `15_0101disgustingteeth`.
    """

    def __init__(self, videos: Sequence[Sample], numbered: bool) -> None:
        self.videos, self._numbered = videos, numbered
        self._subjects = {label_key(video.subject) for video in videos}
        self._in_id = [self._split(video.id)[0] for video in videos]
        self._on_disk = [self._split(str(video.path))[0] for video in videos]
        self._by_name = defaultdict(list)
        for at, video in enumerate(videos):
            self._by_name[self._split(video.id)[1]].append(at)

    def _split(self, text: str) -> tuple[list[str], Hashable]:
        """Return the folders from the innermost outwards, and what identifies the name."""
        path = PurePosixPath(text.replace("\\", "/"))
        name = path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name
        folders = [label_key(folder) for folder in reversed(path.parent.parts)]
        return folders, _numbers(name) if self._numbered else label_key(name)

    def named(self, path: str, subject: str, dataset: str) -> list[int]:
        """Return the positions of the videos that fit a row's cells best."""
        (folders, name), videos = self._split(path), self.videos
        places = [
            at
            for at in self._by_name[name]
            if self._may_lie_in(at, folders) and _may_be_of(videos[at], subject)
        ]
        for is_closer in (
            lambda at: path in (videos[at].id, str(videos[at].path)),
            lambda at: label_key(videos[at].dataset) == label_key(dataset),
            lambda at: self._in_id[at] == folders,
        ):
            places = list(filter(is_closer, places)) or places
        return places

    def _may_lie_in(self, at: int, folders: list[str]) -> bool:
        own, subject = self._in_id[at], label_key(self.videos[at].subject)
        if folders in (self._on_disk[at][: len(folders)], own[: len(folders)], [subject]):
            return True
        if own:
            return folders[: len(own)] == own
        return not subject or folders[0] not in self._subjects - {subject}
