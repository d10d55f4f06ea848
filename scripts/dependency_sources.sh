#!/usr/bin/env bash
# Unpacks into DIR the source of every library that a cross build contains, as this Debian or Ubuntu release packages
# it, with its security patches. apt runs on private state, so this needs no root.
set -euo pipefail

libraries=(curl googletest libedit libjpeg-turbo libpng1.6 ncurses openssl pcre2 utf8proc zlib)
# These are used as headers alone, which their -dev packages hold. They go to DIR/headers.
headers=(libcli11-dev libfmt-dev libutfcpp-dev libxxhash-dev nlohmann-json3-dev)
# So do the scripts that the chat page is built with.
scripts=(libjs-marked node-dompurify)
sources=$(realpath -m "${1:?usage: dependency_sources.sh DIR}")
if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. Run this script on one, and copy what it makes to $sources." >&2
  exit 1
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,cache,parts} "$sources"
apt=(-qq -o APT::Sandbox::User="$(id -un)" -o Dir::State::lists="$state/lists" -o Dir::Cache="$state/cache"
  -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/parts")

# The system's own list of archives, in either of its two forms, with sources beside the binaries.
shopt -s nullglob
for list in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
  sed -E 's/^deb (.*)/deb \1\ndeb-src \1/; s/^Types:.*/Types: deb deb-src/' "$list" >"$state/parts/$(basename "$list")"
done

# A mirror may lack the source of its latest update.
download() {
  local version
  for version in $(apt-cache "${apt[@]}" showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -ruV); do
    apt-get "${apt[@]}" source --download-only --only-source "$1=$version" >/dev/null && return
    echo "Warning: $1 $version cannot be had, so an older version is tried, which may lack its fixes." >&2
    rm -f "$1"_*.dsc
  done
  return 1
}

cd "$state"
# A third-party archive without sources fails the update, although the packages can still be had.
apt-get "${apt[@]}" update 2>/dev/null || true
for library in "${libraries[@]}"; do
  download "$library"
  rm -rf "${sources:?}/$library"
  dpkg-source --no-check --no-copy --extract "$library"_*.dsc "$sources/$library" >/dev/null 2>&1
done
# libboost-dev is empty, and depends on the package of the current version.
boost=$(apt-cache "${apt[@]}" show libboost-dev | sed -nE 's/^Depends: (libboost[0-9.]+-dev).*/\1/p')
apt-get "${apt[@]}" download "${headers[@]}" "${scripts[@]}" "${boost%%$'\n'*}"
rm -rf "$sources/headers"
for archive in *.deb; do
  dpkg-deb --extract "$archive" "$sources/headers"
done
# What was built for this machine must not be found by a cross build.
rm -rf "$sources"/headers/usr/lib/*-linux-gnu
touch "$sources/complete"
