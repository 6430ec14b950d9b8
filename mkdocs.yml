site_name: graphssl
site_description: Many rows, few labels. Fast graph-based transductive learning.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - Guides:
      - Label rows in Python: api.md
      - Use the command line: commands.md
      - Read tables and files: files.md
      - Find wrong labels, and pick the next: labelling.md
      - Label new rows, and save work: estimators.md
      - Choose or write a graph: graphs.md
      - Choose or write a method: methods.md
      - Run large jobs: scale.md
      - Move from another library: moving.md
  - The defaults: defaults.md
  - API reference:
      - Functions: reference/functions.md
      - Inputs and results: reference/results.md
      - Estimators: reference/estimators.md
      - Graphs: reference/graphs.md
      - Methods: reference/methods.md
  - Figures:
      - Accuracy: figures/accuracy.md
      - Speed: figures/speed.md
      - Scale: figures/scale.md
  - Contributing: contributing.md

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            filters: ["!^_"]
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
