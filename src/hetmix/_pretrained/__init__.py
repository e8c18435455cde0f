"""Pretrained models of text and images, and the image files that they read.

Transformers, and torch with it, is imported only when a value is not in the cache.
"""

from hetmix._pretrained.images import ENDINGS, image_problem
from hetmix._pretrained.model import SUGGESTED, Pretrained
