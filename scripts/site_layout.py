"""A MkDocs hook that lays the site out like the repository, so the same links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

OUTSIDE_DOCS = (
    "README.md",
    "CONTRIBUTING.md",
    "CHANGELOG.md",
    "LICENSE",
    "CITATION.cff",
    "checkpoints/README.md",
)


@event_priority(100)  # before any plugin reads the files
def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = str(Path(config.docs_dir).parent)
    theme = [file for file in files if file.src_dir != config.docs_dir]
    manual = [f"docs/{file.src_uri}" for file in files if file.src_dir == config.docs_dir]
    paths = [*OUTSIDE_DOCS, *manual]
    return Files(theme + [File(p, root, config.site_dir, config.use_directory_urls) for p in paths])
