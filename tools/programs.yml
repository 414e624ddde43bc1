# The programs that the tests run: an RTSP server, and FFmpeg to write and publish video.
name: stable-nms-programs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ffmpeg
  - mediamtx
