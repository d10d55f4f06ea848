#!/usr/bin/env bash
# Makes DIR a Python environment with torch, transformers and the rest of REQUIREMENTS.
set -euo pipefail

dir=$(realpath -m "${1:?usage: reference_environment.sh DIR REQUIREMENTS}")
requirements=${2:?usage: reference_environment.sh DIR REQUIREMENTS}

if [ ! -x "$dir/bin/pip" ]; then
  if command -v micromamba >/dev/null; then
    # conda-forge's torch comes without the gigabytes of CUDA that PyPI's brings.
    micromamba create --yes --quiet --prefix "$dir" --channel conda-forge python=3.12 pip pytorch-cpu
  else
    "$(dirname "$0")/install_packages.sh" python3-venv
    python3 -m venv "$dir"
  fi
fi
"$dir/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements"
