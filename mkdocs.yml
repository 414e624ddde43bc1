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
      - Methods and settings: methods.md
      - MMDetection: mmdetection.md
      - Detectron2: detectron2.md
      - YOLO: yolo.md
      - Other detectors: other-detectors.md
      - Code of your own: operator.md
  - Steady a video:
      - One video: run.md
      - Hide faces: blur.md
      - Follow a camera: streams.md
      - A folder of videos: archive.md
      - Skip frames: skipping.md
      - Your own loop: video.md
      - Masks and keypoints: masks.md
      - supervision and Ultralytics: supervision.md
      - Result files: result-files.md
  - Measure:
      - Measure a detector: command-line.md
      - From Python: python.md
      - The measures: measures.md
  - Results:
      - On video: video-results.md
      - On still images: results.md
      - Speed: benchmarks.md
      - The thesis: thesis.md
  - Reference:
      - Videos: videos.md
      - Labelled data: formats.md
      - Stored files: stored-files.md
      - MMDetection's models: mmdetection-models.md
      - Detectron2's models: detectron2-models.md
      - Python API: api.md
      - Development: development.md
