"""DeepMind Lab cannot be installed with pip, so the page's examples import the double instead."""

import shutil
from pathlib import Path

# The folder above the working one holds the page's script, so it is on the import path.
shutil.copy(Path(__file__).parents[1] / "wrappers" / "lab_double.py", "../deepmind_lab.py")
