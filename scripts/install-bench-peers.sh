#!/bin/sh
# Installs the peers that only the benchmarks need, beside those of install-test-tools.sh,
# and does nothing if they are there.
set -eu

PATH=$PATH:/usr/sbin:/sbin
peers=${BOWLINE_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/bowline/peers}

has() { command -v "$1" > /dev/null; }

install_conda_peers() {
    if ! has micromamba; then
        echo "Nomad and netavark come from conda-forge. Install micromamba to measure beside them." >&2
        return
    fi
    echo "Installing Nomad 1.9.7 and netavark into $peers"
    micromamba create --yes --quiet --prefix "$peers/bench" --override-channels -c conda-forge \
        nomad=1.9.7 netavark=1.17
}

# Installing Debian's package would start a service, so it is only unpacked, with the libraries it lacks.
unpack_haproxy() {
    echo "Unpacking HAProxy into $peers"
    "$(dirname "$0")/as-root.sh" apt-get update -qq || true
    rm -rf "$peers/haproxy"
    mkdir -p "$peers/haproxy"
    cd "$peers/haproxy"
    lacking=$(apt-get -s install --no-install-recommends haproxy | awk '$1 == "Inst" { print $2 }')
    # shellcheck disable=SC2086 # One word for each package.
    apt-get download -qq haproxy $lacking
    for package in *.deb; do dpkg-deb --extract "$package" .; done
    cat > run.part << 'END'
#!/bin/sh
root=$(dirname "$0")
LD_LIBRARY_PATH=$(echo "$root"/usr/lib/*-linux-gnu) exec "$root/usr/sbin/haproxy" "$@"
END
    chmod +x run.part
    mv run.part run
}

if [ ! -f "$peers/bench/bin/nomad" ] || [ ! -f "$peers/bench/lib/podman/netavark" ]; then
    install_conda_peers
fi

if [ -e "$peers/haproxy/run" ]; then
    exit
elif has apt-get; then
    unpack_haproxy
elif has haproxy; then
    mkdir -p "$peers/haproxy"
    ln -sf "$(command -v haproxy)" "$peers/haproxy/run"
else
    echo "Install HAProxy to measure the mesh beside it." >&2
fi
