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
  - Tasks:
      - Steady a video: run.md
      - Steady boxes in your own loop: video.md
      - Change the NMS: methods.md
      - Measure a detector: command-line.md
      - Score or smooth result files: result-files.md
      - Gate a build: gate.md
      - Use it from Python: python.md
  - Detectors:
      - ONNX: onnx.md
      - Ultralytics: ultralytics.md
      - MMDetection: mmdetection.md
      - MMDetection's models: mmdetection-models.md
      - Detectron2: detectron2.md
      - Detectron2's models: detectron2-models.md
      - torchvision: torchvision.md
      - transformers: transformers.md
      - MTCNN: mtcnn.md
      - supervision: supervision.md
      - Code of your own: operator.md
  - Results:
      - On video: video-results.md
      - On still images: results.md
      - In each framework: trained-models.md
      - Speed: benchmarks.md
      - Repeating the thesis: thesis.md
  - Reference:
      - The measures: measures.md
      - Data formats: formats.md
      - Stored files: stored-files.md
      - Python API: api.md
      - Development: development.md
