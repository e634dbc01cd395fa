#!/bin/sh
# Usage: scripts/upgrade-test.sh OLD_BINARY NEW_BINARY
#
# Starts jobs under the old agent, and switches to the new one while a peer sends requests. Fails
# if a request is lost, a task is restarted, or the new agent cannot manage what the old one made.
# It runs on a throw-away host, and needs root.
set -eu

if [ -z "${UPGRADE_TEST_INSIDE:-}" ]; then
    UPGRADE_TEST_INSIDE=1 exec "$(dirname "$0")/sandbox.sh" \
        "$(realpath "$0")" "$(realpath "$1")" "$(realpath "$2")"
fi
HELLO=$(dirname "$0")/../examples/hello.nomad.hcl
cd "$WORK"
unset NOMAD_ADDR BOWLINE_ADDR

fail() {
    cat agent.log >&2
    echo "upgrade-test: $*" >&2
    exit 1
}

await() {
    for _ in $(seq 600); do
        if "$@" > /dev/null 2>&1; then return; fi
        sleep 0.1
    done
    fail "timed out waiting for: $*"
}

# Replaces the file under the running agent, as a package manager does.
install_binary() { cp "$1" bowline.new && mv bowline.new bowline; }
start_agent() {
    ./bowline agent -dev -data-dir "$WORK/data" >> agent.log 2>&1 &
    agent=$!
    await curl -fs --noproxy '*' http://127.0.0.1:4646/v1/agent/health
}

# NAME DRIVER PORT
run_job() {
    sed "s/job \"hello\"/job \"$1\"/; s/\"exec\"/\"$2\"/; s/to = 8080/&\n static = $3/" "$HELLO" > "$1.hcl"
    ./bowline job run "$1.hcl" > /dev/null || fail "cannot run $1"
    await request "$3"
}
request() { ip netns exec peer curl -fs --noproxy '*' --max-time 10 "http://192.0.2.10:$1/"; }

traffic() {
    for _ in $(seq 100000); do
        [ ! -e enough ] || return 0
        for port in 8001 8002; do
            if request $port > /dev/null; then echo $port >> answered; else echo $port >> lost; fi
        done
    done
}
has_answered() { [ "$(wc -l < answered)" -ge "$1" ]; }
more_traffic() { await has_answered $(($(wc -l < answered) + 50)); }

# Each task's allocation, pid and start time.
tasks() { grep -r --include=started . data/client/allocations | sort; }

install_binary "$1"
start_agent
run_job boxed exec 8001
run_job raw raw_exec 8002
before=$(tasks)
[ "$(tasks | wc -l)" = 2 ] || fail "cannot find the records of both tasks"
touch answered lost
traffic &
sender=$!
more_traffic

install_binary "$2"
kill -TERM $agent
wait $agent || fail "the old agent did not exit cleanly"
more_traffic
start_agent
for job in boxed raw; do
    ./bowline job run $job.hcl > /dev/null || fail "cannot submit $job again"
done
more_traffic
[ "$(tasks)" = "$before" ] || fail "a task was restarted"
run_job newcomer exec 8003
more_traffic
touch enough
wait $sender
[ ! -s lost ] || fail "$(wc -l < lost) requests were lost"
leases=$(find /run/cni/nomad -name '172.*' | wc -l)
[ "$leases" = 3 ] || fail "3 allocations hold $leases addresses"

for job in boxed raw newcomer; do
    ./bowline job stop -purge $job > /dev/null || fail "cannot stop $job"
done
is_clean() {
    [ -z "$(find /run/netns /run/cni/nomad data/alloc -name '*-*-*-*-*' -o -name '172.*')" ]
}
await is_clean
echo "upgrade-test: $(wc -l < answered) requests answered, none lost, no task restarted"
