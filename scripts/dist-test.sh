#!/bin/bash
# Usage: scripts/sandbox.sh scripts/dist-test.sh FOLDER
#
# Unpacks the tarball and the package that are in FOLDER, and tries each as a new user would.
set -euo pipefail

dist=$(realpath "$1")
cd "${WORK:?run this through scripts/sandbox.sh}"
trap 'echo "dist-test: failed at: $BASH_COMMAND" >&2' ERR
set -o errtrace

soon() {
    for _ in {1..600}; do
        "$@" && return
        sleep 0.1
    done
    return 1
}

runs_the_first_job() {
    local up url
    bowline job init
    bowline up example.nomad.hcl > up.log &
    up=$!
    url=$(soon grep -s -m 1 -o 'http://.*' up.log)
    [[ $(soon curl --silent --noproxy '*' --max-time 5 "$url") == "Hello from example.web[0]" ]]
    kill $up
    wait $up
}

# Were this file heeded, no name would be found.
resolves_names_by_itself() {
    echo 'hosts: absent [UNAVAIL=return] files' > /etc/nsswitch.conf
    [[ $(bowline status -address node1:1 2>&1 || true) == *"Connection refused"* ]]
}

completes() {
    local COMP_LINE="bowline job run -det" COMP_POINT=20
    # shellcheck source=/dev/null
    . "$1/share/bash-completion/completions/bowline"
    _bowline bowline
    [[ ${COMPREPLY[*]} == -detach ]]
}

mkdir tarball
tar --extract --strip-components 1 --directory tarball --file "$dist"/bowline_*.tar.gz
dpkg-deb --extract "$dist"/bowline_*.deb package
for prefix in "$WORK/tarball" "$WORK/package/usr"; do
    cd "$(mktemp -d)"
    PATH=$prefix/bin:$PATH
    [[ $(command -v bowline) == "$prefix/bin/bowline" ]]
    bowline config validate "$prefix/share/doc/bowline/agent.hcl"
    runs_the_first_job
    resolves_names_by_itself
    completes "$prefix"
    zgrep -q '^.SS bowline job run' "$prefix/share/man/man1/bowline.1.gz"
    grep -q 'GNU LESSER GENERAL PUBLIC LICENSE' "$prefix/share/doc/bowline/copyright"
done
echo "dist-test: every check passed"
