"""Reading documents from files and iterables, for corpus jobs, training and analysis."""

from fasttok._sources.blocks import INPUT_FORMATS, ON_ERROR, SPLITS
from fasttok._sources.files import Inputs
from fasttok._sources.reader import read_texts

__all__ = ["INPUT_FORMATS", "ON_ERROR", "SPLITS", "Inputs", "read_texts"]
