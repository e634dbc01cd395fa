#!/bin/sh
# Installs what the tests and lints need, and does nothing if it is all there.
# Bowline itself needs none of these.
set -eu

PATH=$PATH:/usr/sbin:/sbin

has() { command -v "$1" > /dev/null; }

# Prints the Debian packages that are missing.
missing_packages() {
    for pair in ip:iproute2 nft:nftables iptables:iptables conntrack:conntrack socat:socat \
        tcpdump:tcpdump ping:iputils-ping curl:curl shellcheck:shellcheck python3:python3; do
        has "${pair%:*}" || printf ' %s' "${pair#*:}"
    done
    # Tests run busybox where there are no libraries, so a dynamic one will not do.
    if ! has busybox || ldd "$(command -v busybox)" > /dev/null 2>&1; then
        printf ' busybox-static'
    fi
    python3 -c 'import ensurepip' 2> /dev/null || printf ' python3-venv'
}

packages=$(missing_packages)
if [ -n "$packages" ]; then
    if ! has apt-get; then
        echo "The tests need programs that are missing here. Install this system's" >&2
        echo "equivalents of these Debian packages, then try again:$packages" >&2
        exit 1
    fi
    echo "Installing what the tests need:$packages"
    as_root=$(dirname "$0")/as-root.sh
    # One unreachable source need not stop us; the install fails if it matters.
    "$as_root" apt-get update -qq || true
    # shellcheck disable=SC2086 # One word for each package.
    "$as_root" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends $packages
fi

for pair in fmt:rustfmt clippy:clippy; do
    if cargo "${pair%:*}" --version > /dev/null 2>&1; then continue; fi
    if ! has rustup; then
        echo "The tests need cargo and ${pair#*:}. Install them with rustup, or as packages." >&2
        exit 1
    fi
    rustup component add "${pair#*:}"
done
