"""Reading the tables that people bring: their files, their columns and their values."""
