site_name: tokenloom
site_description: Runs any Hugging Face tokenizer exactly and fast, and says so when the file is wrong
site_dir: build/site
# So that the site also opens from the disk.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false

nav:
  - Quick start: index.md
  - Guides:
      - guides/encoding.md
      - guides/decoding.md
      - guides/chat.md
      - guides/replies.md
      - guides/datasets.md
      - guides/chunks.md
      - guides/pack.md
      - guides/finetuning.md
      - guides/agents.md
      - guides/training.md
      - guides/editing.md
      - guides/check.md
      - guides/show.md
      - guides/transformers.md
      - guides/serving.md
      - guides/migrating.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/inputs.md
      - reference/findings.md
      - reference/formats.md
      - Tokenizer classes: reference/classes.md
      - reference/shards.md
      - reference/patterns.md
      - reference/limits.md
      - reference/compatibility.md
      - reference/benchmarks.md
      - reference/glossary.md
  - Internals:
      - internals/architecture.md
      - internals/testing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
  # Unlike the default, it keeps a fenced block whole wherever that stands.
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
