#!/usr/bin/env bash
# Unpacks the arm64 libraries of this Debian or Ubuntu release into DIR.
# apt runs on private state, so this needs no root and leaves the system's architectures as they are.
set -euo pipefail

packages=(libcli11-dev libfmt-dev libgmock-dev libgtest-dev libpcre2-dev libpng-dev libutf8proc-dev libutfcpp-dev
  libxxhash-dev nlohmann-json3-dev zlib1g-dev)
jpeg=libjpeg62-turbo-dev
sysroot=$(realpath -m "${1:?usage: arm_sysroot.sh DIR}")
if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. Unpack the arm64 equivalents of ${packages[*]} $jpeg into $sysroot," \
    "and create the file 'complete' there." >&2
  exit 1
fi

llvm=$("$(dirname "$0")/llvm_version.sh")
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,cache,sources} "$sysroot"
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache")

# Ubuntu's main archive has only x86 packages.
source /etc/os-release
if [ -n "${UBUNTU_CODENAME:-}" ]; then
  jpeg=libjpeg-turbo8-dev
  for suite in "$UBUNTU_CODENAME"{,-updates}; do
    echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
      "${UBUNTU_PORTS_MIRROR:-http://ports.ubuntu.com/ubuntu-ports} $suite main universe"
  done >"$state/sources.list"
  apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/sources")
fi

cd "$state"
# A third-party source without arm64 fails the update, although the packages can still be had.
"${apt[@]}" update || true
"${apt[@]}" download "${packages[@]}" "$jpeg"
# Only the SME kernels need this one.
"${apt[@]}" download "libclang-rt-$llvm-dev" || true
for archive in *.deb; do
  dpkg-deb --extract "$archive" "$sysroot"
done
# These links lead to the shared libraries, which were not fetched.
find "$sysroot" -name '*.so' -xtype l -delete
