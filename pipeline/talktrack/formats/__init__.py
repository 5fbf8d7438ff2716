"""How things are stored: documents that users write, tables of text, and samples."""
