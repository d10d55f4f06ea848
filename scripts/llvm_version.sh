#!/usr/bin/env bash
# Prints the version of clang-format and clang-tidy to use: 22, or else the newest before it that this system offers.
set -euo pipefail

wanted=22
offered=$(compgen -c clang-tidy- || true)
grep -qx "clang-tidy-$wanted" <<<"$offered" || offered+=$'\n'$(apt-cache pkgnames clang-tidy- 2>/dev/null || true)
for version in $(seq $wanted -1 14); do
  if grep -qx "clang-tidy-$version" <<<"$offered"; then
    echo "$version"
    exit 0
  fi
done
echo $wanted
