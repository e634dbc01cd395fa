#!/bin/sh
# Usage: scripts/record-cluster.sh BINARY FOLDER
#
# Runs a server on etcd and a client on a throw-away host, and writes what they stored to
# FOLDER/cluster. The tests start a cluster on that. Needs root, and etcd and etcdctl on the PATH.
set -eu

if [ -z "${RECORD_CLUSTER_INSIDE:-}" ]; then
    RECORD_CLUSTER_INSIDE=1 exec "$(dirname "$0")/sandbox.sh" \
        "$(realpath "$0")" "$(realpath "$1")" "$(realpath "$2")"
fi
bowline=$1 out=$2/cluster
cd "$WORK"
unset NOMAD_ADDR BOWLINE_ADDR http_proxy HTTP_PROXY

# start NAME PORT CONFIG
start() {
    printf 'cluster_secret = "known-to-every-machine-of-the-test"\nports { http = %s }\n%s\n' \
        "$2" "$3" > "$1.hcl"
    "$bowline" agent -config "$1.hcl" -data-dir "$WORK/$1" &
    curl -fs --noproxy '*' --retry 30 --retry-all-errors --retry-delay 1 \
        "http://127.0.0.1:$2/v1/agent/health"
}

# The tests' first machine has this address.
ip address add 10.99.0.1/32 dev lo
etcd --data-dir etcd 2> etcd.log &
start server 4646 'advertise { rpc = "10.99.0.1" }
    server { enabled = true etcd { endpoints = ["127.0.0.1"] } }'
start client 5646 'client { enabled = true servers = ["10.99.0.1"] }'
"$bowline" var put db word=sealed-word
"$bowline" kv put colour green
"$bowline" job run "$2/blocked.nomad.hcl" || true

mkdir "$out"
"$bowline" operator snapshot save "$out/backup.snap"
etcdctl get --prefix /bowline/ | paste -d ' ' - - | grep -v ^/bowline/servers/ > "$out/etcd.txt"
cp --parents server/member.* server/server/etcd.key client/member.* client/client/bowline.id "$out"
