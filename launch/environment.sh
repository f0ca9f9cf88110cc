# shellcheck shell=bash
# Sourced by the other scripts. `prepare EXTRA` makes .venv if it is missing, installs the project
# there at the tested versions, and puts it first on the PATH. It is quick when nothing has changed.
# With INSTALL=0 it installs nothing, and uses .venv, or else the Python on the PATH, as it is.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

prepare() {
  local venv=$root/.venv extras=${1:-} python=${PYTHON:-python3} wanted stamp driver
  if [[ ${INSTALL:-1} == 0 ]]; then
    export PATH=$venv/bin:$PATH
    return
  fi
  if nvidia-smi -L >/dev/null 2>&1; then
    # CUDA 13 needs a driver from version 580 on.
    driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader | head -n 1)
    extras=${extras:+$extras,}cuda$( ((${driver%%.*} >= 580)) || echo 12)
  fi
  if [[ ! -x $venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "icl_dro needs Python 3.11 or later: set PYTHON to one" >&2
      return 1
    fi
    "$python" -m venv "$venv"
  fi
  wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
  stamp=$venv/.installed-$extras
  if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
    echo "Installing icl_dro${extras:+[$extras]} into $venv" >&2
    "$venv/bin/python" -m pip install --quiet --no-compile --constraint "$root/constraints.txt" \
      --editable "$root${extras:+[$extras]}"
    echo "$wanted" >"$stamp"
  fi
  export PATH=$venv/bin:$PATH
}
