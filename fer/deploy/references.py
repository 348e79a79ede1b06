"""Pictures of one person, as a user names them with `--reference`, to that person's baseline."""

from collections.abc import Iterator
from dataclasses import replace

from fer.core.errors import UnusableSample, UserError
from fer.core.modelfile import ModelInfo
from fer.core.recipe import REFERENCE
from fer.deploy.baselines import MOST_FRAMES, MOST_ROWS, Baseline, evenly_chosen, reads_reference
from fer.deploy.inputs import Inputs, Source, list_sources
from fer.deploy.preparing import Prepared, Preparer
from fer.deploy.results import Prediction
from fer.prepare.video import open_video


def read_reference(inputs: Inputs, info: ModelInfo, stills: Preparer, clips: Preparer) -> Baseline:
    """Prepare the largest face in each image or clip, or in frames from all through a video."""
    failures: list[UnusableSample] = []
    sources = list(list_sources(inputs, stills.folders_are_clips, failures))
    if failures or not sources:
        raise UserError("the reference can't be read", *failures)
    samples = []
    for source in evenly_chosen(sources, MOST_ROWS):
        preparer = clips if source.is_clip else stills
        if reads_reference(info) and not info.subject_baseline:
            preparer = preparer.of_source(REFERENCE)
        preparer = replace(preparer.for_baseline(), one_person=True, keep_images=False)
        found = [face.rows for item in _prepared(source, preparer, info) for face in item.faces]
        if not found:
            raise UserError(
                f"no face was found in the reference {source.name}",
                "Name a picture of the person's face, or pass --input faces if all are crops.",
            )
        samples += found
    return Baseline(evenly_chosen(samples, MOST_ROWS))


def _prepared(source: Source, preparer: Preparer, info: ModelInfo) -> Iterator[Prepared]:
    if not source.is_clip:
        yield preparer.image(source)
    elif info.kind != "still":
        yield preparer.whole(source.clip(), Prediction(source.name))
    else:
        video = open_video(source.clip().path)
        for frame in video.pick(evenly_chosen(video.numbers, MOST_FRAMES)):
            yield preparer.image(Source(source.name, frame.rgb()))
