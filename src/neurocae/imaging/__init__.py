"""One scan at a time: reading, bias field, registration, quality control, template and atlas."""
