"""Give a user's file back with some empty cells filled in, and every other cell as it was."""
