# `mkdocs serve` shows the manual, and `mkdocs build` writes it to site/.
site_name: fer
site_description: Facial expression and micro-expression recognition
strict: true
use_directory_urls: false # so that the pages also open without a server
hooks: [scripts/site_layout.py]
watch: [fer, README.md, CONTRIBUTING.md, CHANGELOG.md, checkpoints/README.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the default fonts load from Google
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - About this manual: docs/index.md
  - Walk-throughs:
      - Reproduce a table: docs/reproduce-a-table.md
      - Publish your own network: docs/publish-a-network.md
      - Fine-tune and ship: docs/fine-tune-and-ship.md
  - Data:
      - Corpora: docs/corpora.md
      - Your own data: docs/own-data.md
      - Faces: docs/faces.md
      - Micro-expressions: docs/micro-expressions.md
  - Experiments:
      - Evaluating: docs/evaluating.md
      - Reports and reviews: docs/reports.md
      - Spotting: docs/spotting.md
      - GPUs and clusters: docs/scaling.md
  - Methods:
      - Networks: docs/networks.md
      - Features: docs/features.md
      - Classifiers: docs/classifiers.md
  - Models in use:
      - Training: docs/training.md
      - ONNX export: docs/onnx.md
      - Prediction: docs/predict.md
      - The shipped models: checkpoints/README.md
  - Python:
      - Python and your own code: docs/python.md
      - API reference: docs/api.md
  - Measurements:
      - Results: docs/results.md
      - Leaderboard: docs/leaderboard.md
      - Benchmarks: docs/benchmarks.md
  - Project:
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
