# SHIM
# ruff: noqa
from neurocae.inference.folders import (
    _EXAMINATION_TAGS,
    _INSTANCE_UID_TAG,
    examinations,
    is_one_examination,
    _first_file,
    _is_image,
    _dicom_tags,
)
