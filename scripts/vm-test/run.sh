#!/bin/sh
# Usage: scripts/vm-test/run.sh BINARY IMAGE_FOLDER
#
# Boots Debian under QEMU, and runs test.sh there with this binary. Making the image needs root.
set -eu

here=$(dirname "$0")
PACKAGES="ufw firewalld" "$here/../vm.sh" build "$2"
shared=$(mktemp -d)
trap 'rm -rf "$shared"' EXIT
cp "$here"/test.sh "$here"/lib.sh "$here"/../../packaging/* "$shared"
strip -o "$shared/bowline" "$1"
# With one processor, two busy tasks must share it.
CPUS=1 TIMEOUT=${TIMEOUT:-1500} "$here/../vm.sh" run "$2" "$shared"
