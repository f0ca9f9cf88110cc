#!/usr/bin/env bash
# Make the weights in icl_dro/tabular/pretrained/. docs/model-card.md explains the steps.
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
prepare ""
cd "$root"

# That commit's configs/tabular.py trains these weights from nothing.
mkdir -p runs/first
git archive 6486136:icl_dro/tabular/pretrained | tar x -C runs/first
python -m icl_dro.main --config=configs/tabular.py --config.train.start_from=runs/first \
  --workdir=runs/second

python - <<'END'
import dataclasses
from pathlib import Path

from icl_dro.runs.store import exports
from icl_dro.tabular.fit.contexts import PRETRAINED

first, second = (exports.read(Path(folder)) for folder in ("runs/first", "runs/second/export"))
mean = {name: 0.25 * first.params[name] + 0.75 * array for name, array in second.params.items()}
if not exports.write(PRETRAINED, dataclasses.replace(second, params=mean)):
    raise SystemExit(f"{PRETRAINED} holds weights that were trained for longer")
END
