"""The `hetmix` command: arguments, the console and the exit status.

These modules import the library inside their functions, so that `--help` answers at once.
"""

from hetmix._cli.app import main
