# The programs that the tests run: an RTSP server, FFmpeg to write and publish video, and OpenSSL
# to make certificates.
name: stable-nms-programs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ffmpeg
  - mediamtx
  - openssl
