#!/usr/bin/env bash
# Unpacks clang's runtime for aarch64 into DIR. The SME kernels need its routines that save their state.
# apt runs on private state, so this needs no root and leaves the system's architectures as they are.
set -euo pipefail

folder=$(realpath -m "${1:?usage: arm_runtime.sh DIR}")
mkdir -p "$folder"
command -v apt-get >/dev/null || exit 0

llvm=$("$(dirname "$0")/llvm_version.sh")
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,cache,sources}
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache")

# Ubuntu's main archive has only x86 packages.
source /etc/os-release
if [ -n "${UBUNTU_CODENAME:-}" ]; then
  for suite in "$UBUNTU_CODENAME"{,-updates}; do
    echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
      "${UBUNTU_PORTS_MIRROR:-http://ports.ubuntu.com/ubuntu-ports} $suite main universe"
  done >"$state/sources.list"
  apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/sources")
fi

cd "$state"
# A third-party source without arm64 fails the update, although the packages can still be had.
"${apt[@]}" update || true
# Without it, the build leaves those kernels out, and says so.
"${apt[@]}" download "libclang-rt-$llvm-dev" || exit 0
dpkg-deb --extract ./*.deb unpacked
cp unpacked/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.builtins-aarch64.a "$folder"
