"""Parsing of user-supplied tables: file formats, column headings, cell values and IDs."""
