#!/bin/sh
# Installs what the tests and lints need, and does nothing if it is all there.
# Bowline itself needs none of these.
set -eu

PATH=$PATH:/usr/sbin:/sbin
as_root=$(dirname "$0")/as-root.sh
# Nomad, the reference CNI plugins, kubelet, containerd, Docker and etcd go here, not into the system.
peers=${BOWLINE_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/bowline/peers}

has() { command -v "$1" > /dev/null; }

# Prints the Debian packages that are missing.
missing_packages() {
    for pair in ip:iproute2 nft:nftables iptables:iptables conntrack:conntrack socat:socat \
        tcpdump:tcpdump ping:iputils-ping curl:curl shellcheck:shellcheck python3:python3 \
        setpriv:util-linux strace:strace perl:perl-base script:bsdutils sqlite3:sqlite3 \
        dig:bind9-dnsutils dnsmasq:dnsmasq-base \
        git:git openssl:openssl pgrep:procps zip:zip xz:xz-utils bzip2:bzip2 zstd:zstd; do
        has "${pair%:*}" || printf ' %s' "${pair#*:}"
    done
    # Tests run busybox where there are no libraries, so a dynamic one will not do.
    if ! has busybox || ldd "$(command -v busybox)" > /dev/null 2>&1; then
        printf ' busybox-static'
    fi
    python3 -c 'import ensurepip' 2> /dev/null || printf ' python3-venv'
    /usr/bin/python3 -c 'import grpc' 2> /dev/null || printf ' python3-grpcio'
    [ -f /usr/share/zoneinfo/Europe/Paris ] || printf ' tzdata'
}

# One unreachable source need not stop us; the next step fails if it matters.
update_apt() { "$as_root" apt-get update -qq || true; }

# Usage: unpack FOLDER "PACKAGE..." PROGRAM...
# Installing these packages would start a service, so their programs are only unpacked.
unpack() {
    folder=$peers/$1 wanted=$2
    shift 2
    if [ -d "$folder" ]; then return; fi
    mkdir -p "$peers"
    scratch=$(mktemp -d "$peers/unpacking.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    mkdir "$scratch/programs"
    if has apt-get; then
        echo "Unpacking $wanted into $folder"
        update_apt
        # shellcheck disable=SC2086 # One word for each package.
        (cd "$scratch" && apt-get download -qq $wanted)
        for package in "$scratch"/*.deb; do dpkg-deb --extract "$package" "$scratch"; done
        # A link into another folder, as bin/runc is, only repeats a program's name.
        find "$scratch/usr" ! -type d ! -lname '*/*' -path '*bin/*' \
            -exec mv -t "$scratch/programs" {} +
    else
        for program; do
            if ! has "$program"; then
                echo "Some tests will fail until $program is installed." >&2
                rm -rf "$scratch"
                return
            fi
            ln -s "$(command -v "$program")" "$scratch/programs"
        done
    fi
    mv "$scratch/programs" "$folder"
    rm -rf "$scratch"
}

install_conda_peers() {
    if ! has micromamba; then
        echo "Some tests will fail without Nomad, kubelet and the reference CNI plugins, which" >&2
        echo "come from conda-forge. Install micromamba (one file, from the Mamba project's" >&2
        echo "releases or your system's packages), then run 'make tools'." >&2
        return
    fi
    echo "Installing Nomad, kubelet and the reference CNI plugins into $peers"
    micromamba create --yes --quiet --prefix "$peers/conda" --override-channels -c conda-forge \
        nomad=1.11.3 cni cni-plugins=1.3.0 kubernetes-node=1.34
}

packages=$(missing_packages)
if [ -n "$packages" ]; then
    if ! has apt-get; then
        echo "The tests need programs that are missing here. Install this system's" >&2
        echo "equivalents of these Debian packages, then try again:$packages" >&2
        exit 1
    fi
    echo "Installing what the tests need:$packages"
    update_apt
    # shellcheck disable=SC2086 # One word for each package.
    "$as_root" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends $packages
fi

unpack containerd "containerd runc" containerd ctr runc
unpack docker "docker.io docker-registry tini" dockerd docker docker-registry
unpack etcd "etcd-server etcd-client" etcd etcdctl
for file in bin/nomad bin/kubelet bin/cnitool lib/cni/bridge; do
    if [ ! -f "$peers/conda/$file" ]; then
        install_conda_peers
        break
    fi
done

if [ ! -f "$peers/discovery/bin/traefik" ] && has micromamba; then
    echo "Installing Consul's command line and Traefik into $peers"
    micromamba create --yes --quiet --prefix "$peers/discovery" --override-channels -c conda-forge \
        consul=1.7.3 traefik=3.7
fi

# Hairpin is tested with bridged packets both shown to netfilter and hidden from it.
if [ ! -d /proc/sys/net/bridge ]; then
    echo "Loading the kernel module br_netfilter, as Docker does"
    "$as_root" modprobe br_netfilter || echo "Some tests will fail without it." >&2
fi

for pair in fmt:rustfmt clippy:clippy; do
    if cargo "${pair%:*}" --version > /dev/null 2>&1; then continue; fi
    if ! has rustup; then
        echo "The tests need cargo and ${pair#*:}. Install them with rustup, or as packages." >&2
        exit 1
    fi
    rustup component add "${pair#*:}"
done
