"""The masked diffusion model, which imputes, draws and embeds rows."""
