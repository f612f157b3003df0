site_name: saddleplay
strict: true
exclude_docs: fences.py
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/fences.py]
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/report.md
      - tutorials/estimator.md
      - tutorials/regret.md
  - Manual:
      - iv.md
      - nonlinear.md
      - classes.md
      - networks.md
      - inference.md
      - scale.md
      - migrating.md
      - games.md
      - solvers.md
      - regret.md
      - boosting.md
      - minimax.md
  - Background:
      - mathematics.md
      - design.md
      - benchmarks.md
  - api.md
