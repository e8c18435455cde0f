"""A latent class model for mixed columns."""
