"""Tasks from tables: files are read, values parsed, columns chosen, rows split, inputs encoded."""
