"""The report that compares tokenizers: `figures` measures, `plots` draws, and `page` lays out."""
