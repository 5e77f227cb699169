"""Prints the share of rank 0's time that a finished run spent on checkpoints and logs, as JSON: saving.py RUN"""

import json
import sys
from pathlib import Path

seconds = json.loads(Path(sys.argv[1], "summary.json").read_text(encoding="utf-8"))["seconds_by_rank"][0]
print(json.dumps({"share": seconds["save"] / sum(seconds.values())}))
