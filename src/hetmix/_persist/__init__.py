"""Model files: the container, the stored names of classes, and their state as JSON."""

from hetmix._persist.model_file import load, save, write_model
