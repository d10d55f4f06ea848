#!/usr/bin/env bash
# Leaves the best qemu that can be had for aarch64 programs at DIR/qemu-aarch64.
# SME2 needs 10.1, and 7.2 computes SME wrongly. Where the system's is older, conda-forge has one, if micromamba is here.
set -euo pipefail

folder=$(realpath -m "${1:?usage: arm_emulator.sh DIR}")
is_new() {
  printf '10.1\n%s\n' "$("$1" --version | awk 'NR == 1 { print $3 }')" | sort --check=quiet --version-sort
}
if [ -x "$folder/qemu-aarch64" ] && is_new "$folder/qemu-aarch64"; then exit; fi

emulator=$(command -v qemu-aarch64)
if ! is_new "$emulator"; then
  if command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$folder/conda" --channel conda-forge qemu-execve-aarch64=10.2.2; then
    emulator=$folder/conda/bin/qemu-execve-aarch64
  else
    echo "This qemu is too old for some tests, which will be skipped. With micromamba, they would run." >&2
  fi
fi
mkdir -p "$folder"
ln --symbolic --force "$emulator" "$folder/qemu-aarch64"
