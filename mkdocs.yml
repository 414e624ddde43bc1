site_name: Stable NMS
site_description: Steadier boxes from any object detector, and the measures to prove it
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.superfences, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}

nav:
  - Start here: index.md
  - Swap the NMS:
      - MMDetection: mmdetection.md
      - Detectron2: detectron2.md
      - YOLO: yolo.md
      - Other detectors: other-detectors.md
      - Methods and the operator: methods.md
  - Work with video:
      - Steady a video: run.md
      - Hide faces: blur.md
      - Follow a camera: streams.md
      - The stabiliser in your own loop: stabiliser.md
      - Build your own job: recipes.md
      - Work with result files: result-files.md
  - Measure:
      - Measure a detector: compare.md
      - From Python: python.md
      - The measures: measures.md
      - Our results: results.md
      - The thesis: thesis.md
  - Reference:
      - Files: files.md
      - MMDetection's models: mmdetection-models.md
      - Detectron2's models: detectron2-models.md
      - Python API: api.md
      - Development: development.md
