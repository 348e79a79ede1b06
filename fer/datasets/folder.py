"""A user's own folder per class, on its own or inside `train`, `validation` and `test`."""

from collections.abc import Iterator
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import is_image_name, is_video
from fer.core.samples import Problem, Sample, Samples
from fer.core.wording import some
from fer.datasets.assembly import SPLIT_NAMES, assemble
from fer.datasets.labels import in_order, one_spelling, subject_key
from fer.datasets.request import Request
from fer.datasets.sheets import plain
from fer.datasets.tree import OtherLayout, Tree, children

PROTOCOLS = ("all", "subjects", "clips")


def read(request: Request) -> Samples:
    if len(request.roots) > 1 or not request.roots[0].is_dir():
        raise OtherLayout(
            f"`folder` reads one folder, not {some(request.roots)}",
            "Name the folder that holds a folder per class, or use `table` for a CSV file.",
        )
    top = _unwrapped(request.roots[0], depth=1 if request.protocol == "all" else 2)
    name = top.resolve().name
    problems: list[Problem] = []
    ignored: list[Path] = []
    found = [
        (split, folder.name, subject, path)
        for split, folder in _class_folders(top, ignored)
        for subject, path in _members(folder, request.protocol, ignored)
    ]
    if not found:
        raise OtherLayout(
            f"{top} has no folders with images or videos",
            "looked for: CLASS/image.jpg, or train/CLASS/image.jpg",
            "Make a folder per class, or list the files in a table.",
        )
    if ignored:
        problems.append(Problem("note", f"not read: {some(p.relative_to(top) for p in ignored)}"))
    labels = one_spelling((label for _, label, _, _ in found), "class", problems)
    people = one_spelling((who for _, _, who, _ in found), "subject", problems, subject_key)
    rows = []
    for split, label, subject, path in found:
        id_ = "/".join(path.parts[len(top.parts) :])
        if not path.exists():
            problems.append(Problem("unusable", f"{path} is a broken link", id_))
            continue
        is_clip = request.protocol == "clips" or is_video(path) or (bool(subject) and path.is_dir())
        rows.append(Sample(id_, path, labels[label], people[subject], name, split, is_clip))
    classes = in_order(labels.values())
    return assemble(
        name, request.protocol, request.input or "photos", classes, rows, problems, named=False
    )


def _unwrapped(folder: Path, depth: int) -> Path:
    """Step through the lone folders that archives add, but not into a lone class or split."""
    folders, _ = children(folder)
    if len(folders) != 1 or plain(folders[0]) in SPLIT_NAMES or _is_loop(folder / folders[0]):
        return folder
    level = [folder / folders[0]]
    for _ in range(depth):
        level = [above / name for above in level for name in children(above)[0]]
    return _unwrapped(folder / folders[0], depth) if level else folder


def _is_loop(folder: Path) -> bool:
    return folder.parent.resolve().is_relative_to(folder.resolve())


def _without_repeat(top: Path, ignored: list[Path]) -> list[str]:
    """Return the folders in `top`, but for one that holds a second copy of the others."""
    names = children(top)[0]
    for name in names:
        inner = top / name
        below = set() if _is_loop(inner) else set(children(inner)[0])
        if below and below <= set(names) - {name}:
            tree = Tree([inner])
            copies = (path.relative_to(tree.roots[0]) for path, _ in tree.files(".*"))
            if all((top / copy).is_file() for copy in copies):
                ignored.append(inner)
                return [other for other in names if other != name]
    return names


def _class_folders(top: Path, ignored: list[Path]) -> Iterator[tuple[str, Path]]:
    """Yield each class folder with its split. A second link to one folder is ignored."""
    names = _without_repeat(top, ignored)
    splits = {top / name: SPLIT_NAMES[plain(name)] for name in names if plain(name) in SPLIT_NAMES}
    if splits and len(splits) < len(names):
        raise OtherLayout(
            f"{top} mixes splits and other folders: {some(names)}",
            "Move the other folders into a split, or elsewhere.",
        )
    seen = {top.resolve()}
    for part, split in (splits or {top: ""}).items():
        while split and children(part)[0] == [part.name] and not _is_loop(part / part.name):
            part = part / part.name
        folders, files = children(part)
        ignored += [part / name for name in files if "." in name and _is_media(part / name)]
        for folder in sorted((part / name for name in folders), key=Path.is_symlink):
            if folder.resolve() in seen or _is_loop(folder):
                ignored.append(folder)
            else:
                seen.add(folder.resolve())
                yield split, folder


def _members(folder: Path, protocol: str, ignored: list[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the subject, if any, and the path of each sample of a class."""
    folders, media = _contents(folder, ignored)
    if protocol == "subjects":
        if media:
            raise UserError(f"{media[0]} is in no subject's folder", "Move it into CLASS/SUBJECT.")
        for person in folders:
            clips, files = _contents(person, ignored)
            yield from ((person.name, path) for path in clips + files)
        return
    if protocol == "all" and folders:
        raise OtherLayout(
            f"{folder} holds folders, such as {folders[0].name}, which could be people or clips",
            "Pass --protocol subjects for CLASS/SUBJECT/image.jpg,",
            "or --protocol clips for CLASS/CLIP/frame1.jpg. For any other tree, write a table.",
        )
    if protocol == "clips" and (stills := [path for path in media if not is_video(path)]):
        raise UserError(f"{stills[0]} is in no clip's folder", "Move it into CLASS/CLIP.")
    yield from (("", path) for path in folders + media)


def _contents(folder: Path, ignored: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the sub-folders that hold anything, and the images and videos."""
    folders, files = children(folder)
    media: list[Path] = []
    for path in (folder / name for name in files):
        (media if _is_media(path) else ignored).append(path)
    below = [folder / name for name in folders]
    return [path for path in below if not _is_loop(path) and any(children(path))], media


def _is_media(path: Path) -> bool:
    return is_image_name(path.name) or is_video(path)
