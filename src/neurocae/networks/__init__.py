"""The networks, one per file. `config/network_table.py` lists them, and says how to add one."""
