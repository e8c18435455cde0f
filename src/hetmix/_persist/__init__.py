"""Model files: the container, the stored names of classes, and their state as JSON."""

from hetmix._persist.model_file import load, load_layout, save, write_model
