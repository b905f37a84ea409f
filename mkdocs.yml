site_name: microbelink
site_description: Which microbes to examine next for a disease, and why
use_directory_urls: false  # so that the built pages also open from the file system

theme:
  name: material
  font: false  # the default fonts load from Google's servers
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Overview: index.md
  - tutorial.md
  - Tasks:
      - evidence.md
      - exposures.md
      - predict.md
      - cohort.md
      - analysis.md
      - enrichment.md
      - results.md
      - validate.md
      - workspace.md
      - pages.md
      - files.md
      - data.md
      - public-cohorts.md
      - your-model.md
      - evaluation.md
  - Reference:
      - commands.md
      - python.md
      - api.md
      - glossary.md
  - Background:
      - methods.md
      - ensemble.md
      - accuracy.md
      - validation.md
      - speed.md
      - architecture.md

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

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            extensions: [tools/docstring_sections.py]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_docstring_attributes: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
