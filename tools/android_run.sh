#!/usr/bin/env bash
# Pushes the program of `make android` to a device and runs `selftest`. Given a model, it pushes that too and runs
# `bench` on the device's instruction sets, with 1 and 4 threads.
#
#     android_run.sh [MODEL [BENCH OPTION...]]
#
# MODEL is a file, or a folder such as a Hugging Face model's or a split GGUF's. The options overrule this script's own.
# ANDROID_SERIAL chooses among devices, LOWBIT_ANDROID is the program, and LOWBIT_DEVICE_FOLDER is where it goes.
set -euo pipefail
program=${LOWBIT_ANDROID:-$(dirname "$0")/../build/android/lowbit}
folder=${LOWBIT_DEVICE_FOLDER:-/data/local/tmp/lowbit}
model=${1:-}

fail() {
  echo "android_run.sh: error: $*" >&2
  exit 1
}

# adb joins its arguments into one line for the device's shell, so each needs quotes of its own.
on_device() {
  local line="" word quote="'\"'\"'"
  for word in "$@"; do line+=" '${word//\'/$quote}'"; done
  adb shell "$line" </dev/null
}

# adb would take a leading dash for an option.
push() {
  case $1 in
    -*) push "./$1" "$2" ;;
    *) adb push "$1" "$2" >&2 ;;
  esac
}

# A folder goes file by file: adb would copy the links of the hub's cache, and not what they lead to.
push_model() {
  local file
  on_device rm -rf "$folder/pushed-model"
  on_device mkdir "$folder/pushed-model"
  if [ -d "$model" ]; then
    pushed=$folder/pushed-model
    for file in "$model"/*; do
      if [ -f "$file" ]; then push "$file" "$pushed/${file##*/}"; fi
    done
  else
    pushed=$folder/pushed-model/${model##*/}
    push "$model" "$pushed"
  fi
}

# No device runs the portable kernels if it has others, so they would make a poor baseline.
device_isas() {
  on_device "$folder/lowbit" inspect | tr -d '\r' | sed -n 's/^available_isas  *//p' | sed 's/^portable //' | tr ' ' ,
}

[ -f "$program" ] || fail "$program is not built; run make android"
[ -z "$model" ] || [ -e "$model" ] || fail "$model: no such file or folder; usage: android_run.sh [MODEL [OPTION...]]"
command -v adb >/dev/null || fail "there is no adb; install Android's platform tools (on Debian, the package adb)"
if ! state=$(adb get-state 2>&1) || [ "$(tail -n 1 <<<"$state" | tr -d '\r')" != device ]; then
  fail "no device is ready (${state//$'\n'/ }); connect one and allow USB debugging, or choose one with ANDROID_SERIAL"
fi

on_device mkdir -p "$folder"
push "$program" "$folder/lowbit"
on_device chmod 755 "$folder/lowbit"
on_device "$folder/lowbit" selftest

if [ -z "$model" ]; then
  echo "Name a model to run bench too." >&2
  exit 0
fi
push_model
isas=$(device_isas)
on_device "$folder/lowbit" bench "$pushed" --isa "$isas" -t 1,4 -p 128 -n 128 "${@:2}"
