"""The manual's examples, on a tiny synthetic `data` folder.

`bash` and `python` blocks are run, in order. A `sh` block needs a GPU, a cluster, a download or a
long time, so its `fer` commands are only parsed. A block that starts with `# NAME` is that file.
Links are checked by `mkdocs build`.
"""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import fer
from fer.cli.main import build_parser
from fer.core.method import Task
from fer.core.targets import Classes, MultiLabel
from fer.datasets.catalog import choose_protocol
from fer.methods.catalog import build_method, configure, resolve
from fer.methods.documents import documents_of
from fer.synthetic import corpora
from fer.workflows.experiment import Experiment, shipped_configs

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("checkpoints/*.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, random_alexnet):
    folder = tmp_path_factory.mktemp("manual")
    data = folder / "data"
    photos = sorted(corpora.write_rafd(data / "RaFD", subjects=3, gazes=1).glob("*.jpg"))
    corpora.write_casme2(data / "CASME2", subjects=2, frames=8)
    corpora.write_smic(data / "SMIC", subjects=2, frames=8)
    others = corpora.write_rafd(data / "london", subjects=3, gazes=1, seed=1).glob("*.jpg")
    parts = [(path.name, *path.stem.split("_")) for path in sorted(others)]
    rows = [f"{p[0]},{p[5]},{p[2]}" for p in parts if p[5] in ("neutral", "happy")]
    (data / "london/samples.csv").write_text("\n".join(["path,label,subject", *rows]))
    (data / "mine").mkdir()
    rows = [f"../london/{row},{'test' if row.endswith('01') else 'train'}" for row in rows]
    (data / "mine/samples.csv").write_text("\n".join(["path,label,subject,split", *rows]))
    (data / "weights").mkdir()
    shutil.copy(random_alexnet, data / "weights/alexnet_conv1-5.safetensors")
    (folder / "photos").mkdir()
    for name in ("photo.jpg", "face.png", "photos/1.jpg"):
        Image.open(photos[0]).save(folder / name)
    with av.open(folder / "talk.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=25, width=226, height=340)
        frame = np.array(Image.open(photos[0]).convert("RGB"))[:340, :226].copy()
        for _ in range(30):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        video.mux(stream.encode())
    return folder


@pytest.fixture
def working_folder(inputs, tmp_path, monkeypatch):
    for entry in inputs.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers costs more than they save here
    monkeypatch.syspath_prepend(tmp_path)  # as `python` does with the working folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_pages_examples_run(page, working_folder, cli):
    text = page.read_text("utf-8")
    for language, block in BLOCK.findall(text):
        if named := re.match(r"# (\S+\.(py|yaml))\n", block):
            Path(named[1]).write_text(block)
        elif language == "python":
            exec(block, {"__name__": "example"})
        elif language == "yaml":
            Path("example.yaml").write_text(block)
            assert configure(documents_of(["example.yaml"], "still", Path()), {})
        for line in block.replace("\\\n", " ").splitlines() if language in ("bash", "sh") else ():
            if command := re.search(r"(?:^|&& |srun )fer (.*)", re.sub(r"\$SLURM\w+", "0", line)):
                words = shlex.split(command[1], comments=True)
                assert build_parser(words[0]).parse_args(words).run
                if language == "bash":
                    status, _, said = cli(*words)
                    assert status == 0, f"{line}\n{said}"


def test_the_api_reference_has_every_public_name():
    entries = re.findall(r"^::: fer\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert sorted(entries) == sorted(set(dir(fer)) - {"__version__"})


@pytest.mark.parametrize("name", shipped_configs())
def test_every_method_of_a_shipped_experiment_is_built(name):
    given = {} if "dataset:" in shipped_configs()[name].read_text("utf-8") else {"dataset": "table"}
    experiment = Experiment.gather(name, {"roots": ["data"], **given})
    choose_protocol(experiment.dataset, experiment.protocol)
    kind = "still" if experiment.dataset in ("rafd", "ferplus", "table") else "clip"
    kind = "flow" if experiment.input == "flow" else kind
    has_units = experiment.dataset == "cd6me" or experiment.target == "action-units"
    target = MultiLabel.of_units() if has_units else Classes(names=("a", "b", "c"))
    task = Task(kind, experiment.input or "photos", target)
    documents = configure(experiment.documents(kind), experiment.set)
    assert documents
    for title, document in documents.items():
        config = resolve(title, document, task)
        assert build_method(title, config, replace(task, restoring=True)).recipes  # no download


def test_the_standard_comparison_for_clips_runs(working_folder):
    run = fer.evaluate("smic", "data/SMIC", config="smic", seeds=1, settings={"epochs": 1})
    assert len(run.metrics) == 5 and len(run.predictions) == 5 * 6
