"""The object-detection models of Hugging Face's transformers."""

import transformers

from ..versions import check_host

check_host("transformers", transformers.__version__)
