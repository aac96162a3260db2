"""trl's chat templates: models' own, and its edits with `generation` blocks. trl is never imported."""

import os
import subprocess
import sys
from pathlib import Path

VERSION = "1.20.0"


def load():
    """Each template's text by its file's stem. The edited ones end in `_training`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tokenloom-benchmarks")
    target = cache / f"trl-{VERSION}"
    if not target.is_dir():
        install = ["install", "--quiet", "--no-deps", "--target", target, f"trl=={VERSION}"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    paths = sorted(target.glob("trl/chat_templates/*.jinja"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}
