"""The stages of the main job. Each has `run(job)`, which gives frames and numbers, and no words."""
