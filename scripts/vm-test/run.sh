#!/bin/sh
# Usage: scripts/vm-test/run.sh DIST_FOLDER IMAGE_FOLDER
#
# Boots Debian under QEMU, and runs test.sh there with the package. Making the image needs root.
set -eu

here=$(dirname "$0")
PACKAGES="ufw firewalld" "$here/../vm.sh" build "$2"
shared=$(mktemp -d)
trap 'rm -rf "$shared"' EXIT
cp "$here"/test.sh "$here"/lib.sh "$shared"
cp "$1"/bowline_*.deb "$shared/bowline.deb"
# The same files under a higher version, to upgrade to.
dpkg-deb --raw-extract "$shared/bowline.deb" "$shared/next"
sed -i 's/^Version: .*/&+next/' "$shared/next/DEBIAN/control"
dpkg-deb -Znone --build "$shared/next" > /dev/null
# With one processor, two busy tasks must share it.
CPUS=1 TIMEOUT=${TIMEOUT:-1500} "$here/../vm.sh" run "$2" "$shared"
