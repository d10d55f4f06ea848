#!/usr/bin/env bash
# Installs those of the named Debian or Ubuntu packages that are missing. With none missing, it needs no network or root.
set -euo pipefail

# Takes a library of the chat page from npm, as NAME@VERSION, and puts it where cmake/dependencies.cmake looks.
install_script() {
  local prefix
  prefix=$(cd "$(dirname "$0")/.." && pwd)/build/npm
  [ ! -d "$prefix/node_modules/${1%@*}" ] || return 0
  mkdir -p "$prefix"
  npm install --loglevel=error --ignore-scripts --no-audit --no-fund --prefix "$prefix" "$1" >/dev/null
}

# Where Debian's packages cannot be had, installs those of the named ones that npm also has.
install_scripts() {
  local package
  for package in "$@"; do
    case $package in
      libjs-marked) install_script marked@4 ;;
      node-dompurify) install_script dompurify@3 ;;
    esac
  done
}

# On a Mac, installs Homebrew's equivalents of those that a build needs. Xcode's tools bring the rest.
if [ "$(uname)" = Darwin ] && command -v brew >/dev/null; then
  for package in "$@"; do
    case $package in
      cmake) formula=cmake ;;
      ninja-build) formula=ninja ;;
      pkg-config) formula=pkgconf ;;
      libboost-dev | libcli11-dev | libfmt-dev | libpcre2-dev | libutf8proc-dev | libxxhash-dev)
        formula=${package#lib}
        formula=${formula%-dev}
        ;;
      libgtest-dev) formula=googletest ;;
      libjpeg-dev) formula=jpeg-turbo ;;
      libpng-dev) formula=libpng ;;
      libssl-dev) formula=openssl@3 ;;
      libutfcpp-dev) formula=utf8cpp ;;
      nlohmann-json3-dev) formula=nlohmann-json ;;
      libjs-marked | node-dompurify)
        ! command -v npm >/dev/null || continue
        formula=node
        ;;
      *) continue ;;
    esac
    [ -e "$(brew --prefix)/opt/$formula" ] || brew install --quiet "$formula"
  done
  install_scripts "$@"
  exit 0
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. If the next step fails, install this system's equivalents of: $*" >&2
  ! command -v npm >/dev/null || install_scripts "$@"
  exit 0
fi

missing=()
for package in "$@"; do
  # These provide the same headers and exclude one another, so whichever is there stays.
  [ "$package" = libcurl4-openssl-dev ] && choices=(libcurl4-{openssl,gnutls,nss}-dev) || choices=("$package")
  status=$(dpkg-query --show --showformat '${db:Status-Status}\n' "${choices[@]}" 2>/dev/null || true)
  grep -qx installed <<<"$status" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}" >&2
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if [ "$(id -u)" -ne 0 ]; then
  command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2; exit 1; }
  apt=(sudo "${apt[@]}")
fi
# One broken third-party source fails the update, although the packages can still be had.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
