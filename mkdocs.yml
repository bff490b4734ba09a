site_name: ecsreact
site_description: An entity-component-system for Python in which the world tells you what changed
use_directory_urls: false  # So that the built site can be read from disk.
exclude_docs: hooks/
watch: [examples, python]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks:
  - docs/hooks/links.py
  - docs/hooks/reference.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false  # The extension has no signatures; its stubs do.
            docstring_options:  # A Relation documents class keywords, which are in no signature.
              warn_missing_types: false
              warn_unknown_params: false
            extensions: [dataclasses, docs/hooks/stubs.py]  # Ours sees the constructors made.
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            line_length: 80
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - tutorial.md
  - recipes.md
  - The world:
      - types.md
      - entities.md
      - queries.md
      - columns.md
      - kernels.md
      - world-kernels.md
      - relations.md
      - space.md
      - commands.md
      - systems.md
  - Reacting:
      - choosing.md
      - subscriptions.md
      - observers.md
      - collectors.md
      - histories.md
      - entity-sets.md
  - Keeping and sending:
      - saving.md
      - journals.md
      - replicating.md
      - checkpoints.md
  - Looking inside:
      - debugging.md
      - inspector.md
  - Coming from:
      - coming-from/index.md
      - coming-from/python.md
      - coming-from/mesa.md
      - coming-from/rust-and-c.md
      - coming-from/dotnet.md
  - Examples:
      - Asteroids: examples/asteroids.md
      - Agents: examples/agents.md
      - Epidemic: examples/epidemic.md
      - Arena: examples/arena.md
      - Life: examples/life.md
      - Scene graph: examples/scene_graph.md
      - Replicate: examples/replicate.md
      - Cluster: examples/cluster.md
  - Look up:
      - reference.md
      - threads-and-errors.md
      - limits.md
      - formats.md
      - performance.md
  - Contributing:
      - architecture.md
