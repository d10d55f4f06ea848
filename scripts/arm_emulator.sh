#!/usr/bin/env bash
# Leaves the best qemu that can be had for aarch64 programs at DIR/qemu-aarch64.
# SME2 needs 10.1, and 7.2 computes SME wrongly. Where the system's is older, conda-forge has one, if micromamba is here.
set -euo pipefail

folder=$(realpath -m "${1:?usage: arm_emulator.sh DIR}")
emulator=$(command -v qemu-aarch64)
version=$("$emulator" --version | awk 'NR == 1 { print $3 }')
if ! printf '10.1\n%s\n' "$version" | sort --check=quiet --version-sort; then
  if command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$folder/conda" --channel conda-forge qemu-execve-aarch64=10.2.2; then
    emulator=$folder/conda/bin/qemu-execve-aarch64
  else
    echo "qemu $version is too old for some tests, which will be skipped. With micromamba, they would run." >&2
  fi
fi
mkdir -p "$folder"
ln --symbolic --force "$emulator" "$folder/qemu-aarch64"
