#!/bin/sh
# Usage: scripts/record-state.sh BINARY FOLDER
#
# Runs the jobs in FOLDER on a throw-away host, and writes both of the agent's databases there as
# SQL. The tests start an agent on every such folder. Needs root.
set -eu

if [ -z "${RECORD_STATE_INSIDE:-}" ]; then
    RECORD_STATE_INSIDE=1 exec "$(dirname "$0")/sandbox.sh" \
        "$(realpath "$0")" "$(realpath "$1")" "$(realpath "$2")"
fi
cd "$2"
unset NOMAD_ADDR BOWLINE_ADDR
echo 00000000-0000-4000-8000-000000000000 > "$WORK/boot_id"
mount --bind "$WORK/boot_id" /proc/sys/kernel/random/boot_id
"$1" agent -dev -data-dir "$WORK/data" &
agent=$!
curl -fs --noproxy '*' --retry 30 --retry-all-errors --retry-delay 1 \
    http://127.0.0.1:4646/v1/agent/health
for job in *.nomad.hcl; do
    # A job that is blocked, or fails, belongs in the record too.
    "$1" job run "$job" || true
done
# Lets the last reports be saved.
sleep 2
kill -KILL $agent
for part in server client; do
    sqlite3 "$WORK/data/$part/bowline.db" .dump \
        "SELECT 'PRAGMA application_id = ' || application_id || ';' FROM pragma_application_id" \
        "SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version" \
        > "$part.sql"
done
