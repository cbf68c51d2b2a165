site_name: barchan
site_description: Optimal transport for data in which things move
theme:
  name: material
  font: false
  palette: {primary: brown, accent: deep orange}
  features: [navigation.sections, content.code.copy]
exclude_docs: hooks.py
hooks: [docs/hooks.py]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc: {permalink: true, toc_depth: 3}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/simulations.md
      - tutorials/shapes.md
      - tutorials/images.md
  - How to:
      - how-to/files.md
      - how-to/surrogates.md
      - how-to/shapes.md
      - how-to/decisions.md
      - how-to/export.md
      - how-to/explorer.md
      - how-to/transport.md
      - how-to/other-costs.md
      - how-to/gradients.md
      - how-to/collections.md
      - how-to/choosing-kappa.md
      - how-to/many-samples.md
      - how-to/when-transport-does-not-help.md
  - Method:
      - method/validation.md
      - method/neural-field.md
      - method/joint-particles.md
      - method/shapes.md
      - method/published-surrogate.md
      - method/exact-wasserstein.md
      - method/exact-hellinger-kantorovich.md
      - method/large-images.md
      - method/entropic.md
      - method/gradients.md
      - method/linearised-transport.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/hard-studies.md
      - benchmarks/surrogates.md
      - benchmarks/shapes.md
      - benchmarks/decisions.md
      - benchmarks/particles.md
      - benchmarks/paper.md
      - benchmarks/wasserstein.md
      - benchmarks/hellinger-kantorovich.md
      - benchmarks/large-images.md
      - benchmarks/gradients.md
      - benchmarks/embedding.md
      - benchmarks/jets.md
      - benchmarks/streaming.md
      - benchmarks/files.md
      - benchmarks/serving.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/quantities.md
      - reference/http.md
      - reference/model-file.md
      - reference/limits.md
  - architecture.md
  - glossary.md
