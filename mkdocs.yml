site_name: Tamis
site_dir: target/site
use_directory_urls: false
hooks: [docs/site_hooks.py]
watch: [README.md, bindings/python/tamis]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # web fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      separator: '[\s\-.,:=()\[\]"/]+' # so that `to_arrow` finds `orders.to_arrow()`
  - mkdocstrings:
      handlers:
        python:
          paths: [bindings/python]
          options:
            allow_inspection: false # the sources are read, so the site needs no build of Rust
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: alphabetical
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_source: false

nav:
  - Home: index.md
  - Start here:
      - Tutorial: tutorial.md
      - Which interface?: interfaces.md
      - Coming from pandas, polars or DuckDB: from-pandas.md
      - Recipes: recipes.md
  - Basics:
      - Pipelines: pipelines.md
      - Compiled functions: lambdas.md
      - Inputs: inputs.md
      - Types: types.md
      - Related tables: tables.md
      - Output: output.md
      - Datasets: datasets.md
      - Errors: errors.md
  - Formats:
      - CSV: csv.md
      - XML: xml.md
      - Crystal Reports: crystal.md
      - JSON: json.md
      - Excel: excel.md
  - Systems:
      - Object stores and the web: storage.md
      - Databases: databases.md
      - MySQL: mysql.md
      - Kafka: kafka.md
      - Delta Lake and Iceberg: lakes.md
      - Passwords and keys: secrets.md
  - Interfaces:
      - Frames: frames.md
      - Reading and writing frames: frame-files.md
      - Validation and hooks: validation.md
      - Workers and clusters: clusters.md
      - Dask, Ray Data and Spark: scale.md
      - Streams: streams.md
      - Command line: cli.md
      - Extending, and Rust: extending.md
  - Reference:
      - API: api.md
      - Coming from crxml, rypipe, DuckPD, ZooPipe or Datum: migrating.md
      - Benchmarks: benchmarks.md
  - The project:
      - Architecture: architecture.md
      - Contributing: repository/CONTRIBUTING.md
      - Changelog: repository/CHANGELOG.md
