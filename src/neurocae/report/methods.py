# SHIM
# ruff: noqa
from neurocae.report.methods_section import (
    _SALIENCY,
    _VOLUMES,
    _TESTS,
    run_methods,
    external_validation_methods,
    _demographics,
    _age_and_sex,
    _imputation,
    _data,
    _statistics,
    _splits,
    _evaluation,
    outside_methods,
)
