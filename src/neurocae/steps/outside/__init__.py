"""`neurocae test`: a finished model on another study's cohort."""
