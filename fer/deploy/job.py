"""One call of `predict` or `stream`: any mixture of inputs, to predictions in their order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TypeVar

import cv2

from fer.core.errors import UnusableSample, UserError
from fer.core.progress import progress
from fer.core.samples import Sample
from fer.core.targets import Classes
from fer.core.threads import map_ahead, read_ahead
from fer.deploy.baselines import (
    MOST_ROWS,
    Baseline,
    evenly_chosen,
    has_own_baseline,
    neutral_class,
    reads_reference,
)
from fer.deploy.inputs import Inputs, Source, list_sources
from fer.deploy.live import Smoother, Tracks
from fer.deploy.options import Options, lacks_baseline, require_one_file
from fer.deploy.preparing import DetectorChoice, Prepared, PreparedFace, Preparer
from fer.deploy.references import read_reference
from fer.deploy.results import FaceResult, Prediction, UnreadableInputs
from fer.deploy.scoring import BATCH, Scorer, Scoring
from fer.deploy.windows import windows
from fer.prepare.video import open_video

Part = tuple[Sample, Prediction]  # what to prepare, and where its answer belongs
T = TypeVar("T")
R = TypeVar("R")


class Job:
    """Inputs that can't be read are collected, and named once the others are done."""

    def __init__(self, model: Scorer, detector: DetectorChoice, options: Options) -> None:
        info = self._info = model.info
        options.check(info)
        is_corrected = options.baseline or options.reference is not None
        if is_corrected and not has_own_baseline(info) and isinstance(info.target, Classes):
            neutral_class(info.target)
        self._options, self._failures = options, list[UnusableSample]()
        self.scoring = Scoring(model, options.embeddings)
        self._stills, self._clips = (
            replace(
                Preparer.of(info, options.input, detector, clips), keep_images=options.keep_images
            )
            for clips in (False, True)
        )
        self._reference: Baseline | None = None
        if options.reference is not None:
            require_one_file(info)
            self._reference = read_reference(options.reference, info, self._stills, self._clips)
            self._stills, self._clips = (
                replace(preparer.without_reference(), one_person=True)
                for preparer in (self._stills, self._clips)
            )

    def run(self, inputs: Inputs, ahead: bool) -> Iterator[Prediction]:
        """Yield the predictions. Without `ahead`, each input is answered before the next."""
        sources = list_sources(inputs, self._stills.folders_are_clips, self._failures)
        singly = ((self._handler(source), [source]) for source in sources)
        for handle, group in groupby(sources, self._handler) if ahead else singly:
            yield from handle(group)
        if self._failures:
            raise UnreadableInputs.naming(self._failures)

    def one(self, sample: Sample) -> FaceResult:
        """Score one sample's largest face, or raise what is wrong with it."""
        if self._info.subject_baseline and not self._reference:
            raise UserError(*lacks_baseline(self._info, self._options, "single samples").args)
        rows = (self._clips if sample.is_clip else self._stills).sample(sample)
        face = PreparedFace(rows, baseline=self._reference)
        return self.scoring.predictions([Prepared(Prediction(sample.id), [face])])[0].faces[0]

    def tracks(self) -> Tracks:
        """Return what follows the faces of one video or camera."""
        require_one_file(self._info)
        if reads_reference(self._info) and not (self._reference or self._options.baseline):
            raise lacks_baseline(self._info, self._options, "videos")
        self._clips.require_one_detector()
        return Tracks(self._info, self._clips, self._options.baseline, self._reference)

    def _handler(self, source: Source) -> Callable[[Iterable[Source]], Iterator[Prediction]]:
        if source.is_table:
            return self._tables
        if (self._info.kind == "still" or self._options.window) and source.is_clip:
            return self._videos
        return self._singles

    def _singles(self, sources: Iterable[Source]) -> Iterator[Prediction]:
        """Images, flow maps and whole clips, each of which stands alone."""
        return self._scored(self._prepared(self._single, sources))

    def _single(self, source: Source) -> Prepared:
        require_one_file(self._info)
        if not self._reference and (has_own_baseline(self._info) or self._options.baseline):
            raise lacks_baseline(self._info, self._options, "single images and clips")
        if source.is_clip:
            return self._clips.whole(source.clip(), Prediction(source.name)).against(
                self._reference
            )
        self._stills.require_one_detector()
        return self._stills.image(source).against(self._reference)

    def _videos(self, sources: Iterable[Source]) -> Iterator[Prediction]:
        for source in sources:
            with self._collecting():
                if self._options.window:
                    require_one_file(self._info)
                    if reads_reference(self._info) and not self._reference:
                        raise lacks_baseline(self._info, self._options, "videos")
                    yield from self._samples([source.clip()])
                else:
                    yield from self._frames(source.clip().path)

    def _frames(self, path: Path) -> Iterator[Prediction]:
        """Take the steps of `Live.step`, but decode ahead and score in batches."""
        tracks = self.tracks()
        if self._info.subject_baseline and not (self._reference or self._options.baseline):
            # A file can be read twice, so each face's baseline covers its whole track.
            faces = (face for frame in _tracked(path, self.tracks()) for face in frame.faces)
            tracks.settled = {face.number: face.baseline for face in faces if face.baseline}
        smoother = Smoother(self._info, self._options.smooth)
        return map(smoother, self._scored(_tracked(path, tracks)))

    def _tables(self, sources: Iterable[Source]) -> Iterator[Prediction]:
        for source in sources:
            with self._collecting():
                yield from self._samples(self._listed(source))

    def _listed(self, table: Source) -> list[Sample]:
        from fer.datasets.subjects import NONE
        from fer.datasets.table import read_unlabelled

        by_person = self._info.subject_baseline or self._reference is not None
        try:
            subject = self._options.subject or (None if by_person else NONE)
            samples, missing = read_unlabelled(Path(table.name), subject)
        except UserError as error:
            raise UnusableSample(*error.args) from None
        self._failures += [UnusableSample(f"{table.name}: {one.message}") for one in missing]
        people = {sample.person for sample in samples}
        if self._reference and len(people) > 1:
            raise UnusableSample(
                f"{table.name} lists {len(people)} subjects, but --reference shows one person",
                "Leave out --reference, or name one subject's files.",
            )
        lacks_subjects = self._info.subject_baseline and "" in people and not self._options.window
        if self._options.baseline or (lacks_subjects and not self._reference):
            raise lacks_baseline(self._info, self._options, f"the rows of {table.name}")
        return samples

    def _samples(self, samples: Sequence[Sample]) -> Iterator[Prediction]:
        """Give each sample one row, or one for each of its windows."""
        parts = chain.from_iterable(map(self._parts, samples))
        if self._reference or not self._info.subject_baseline:
            found = self._prepared(self._whole, parts)
            return self._scored(item.against(self._reference) for item in found)
        by_person: dict[object, dict[int, Part]] = {}
        for place, part in enumerate(parts):
            by_person.setdefault(part[0].person or part[0].path, {})[place] = part
        answers = dict(chain.from_iterable(map(self._person, by_person.values())))
        return (answers[place] for place in sorted(answers))

    def _parts(self, sample: Sample) -> Iterator[Part]:
        seconds = self._options.window
        if not (seconds and sample.is_clip):
            yield sample, Prediction(sample.id)
            return
        with self._collecting():
            stride, fps = self._options.stride or seconds / 2, self._info.preparation[0].fps
            yield from windows(sample, seconds, stride, fps)

    def _whole(self, part: Part) -> Prepared:
        sample, prediction = part
        return (self._clips if sample.is_clip else self._stills).whole(sample, prediction)

    def _person(self, parts: dict[int, Part]) -> Iterator[tuple[int, Prediction]]:
        """Score one person's samples relative to all of them, or to an even choice of many."""

        def prepare(place: int) -> tuple[int, Prepared]:
            return place, self._whole(parts[place])

        chosen = evenly_chosen(list(parts), MOST_ROWS)
        first = list(self._prepared(prepare, chosen))
        baseline = Baseline([face.rows for _, item in first for face in item.faces])
        if len(baseline.samples) == 1:
            sample = parts[chosen[0]][0]
            cause = f"{sample.id}: its person has one usable sample, too few for a baseline"
            self._failures.append(UnusableSample(cause, "List more of them, or pass --reference."))
            return
        items = chain(first, self._prepared(prepare, sorted(parts.keys() - chosen)))
        while batch := dict(islice(items, MOST_ROWS)):
            against = [item.against(baseline) for item in batch.values()]
            yield from zip(batch, self.scoring.predictions(against), strict=True)

    def _prepared(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield the results in order, from all cores, and collect the failures."""
        with progress("predicting", None, "input") as bar:
            for item in map_ahead(partial(_attempt, work), items, cv2.getNumberOfCPUs()):
                bar.update()
                if isinstance(item, UnusableSample):
                    self._failures.append(item)
                else:
                    yield item

    def _scored(self, prepared: Iterable[Prepared]) -> Iterator[Prediction]:
        """The first batch has one input, so that its answer comes at once."""
        items, size = iter(prepared), 1
        while batch := list(islice(items, size)):
            yield from self.scoring.predictions(batch)
            size = BATCH

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except UnusableSample as error:
            self._failures.append(UnusableSample(*error.args))


def _attempt(work: Callable[[T], R], item: T) -> R | UnusableSample:
    try:
        return work(item)
    except UnusableSample as error:
        return UnusableSample(*error.args)  # without the traceback, which holds pixels


def _tracked(path: Path, tracks: Tracks) -> Iterator[Prepared]:
    video = open_video(path)
    with progress(path.name, video.count, "frame") as bar:
        for number, time, image in read_ahead((f.number, f.time, f.rgb()) for f in video):
            yield tracks.prepare(image, Prediction(str(path), number, time))
            bar.update()
