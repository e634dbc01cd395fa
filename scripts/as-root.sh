#!/bin/sh
# Usage: scripts/as-root.sh COMMAND [ARG...]
#
# Becomes COMMAND, run as root. Uses sudo only if this is not root already.
set -eu

# A user's PATH often lacks the folders of ip and nft, and sudo's lacks the user's own.
PATH=$PATH:/usr/sbin:/sbin
# The tests' peer programs are in the user's own cache, not root's.
export BOWLINE_PEERS="${BOWLINE_PEERS:-${XDG_CACHE_HOME:-${HOME:-}/.cache}/bowline/peers}"
if [ "$(id -u)" = 0 ]; then
    exec "$@"
fi
if ! command -v sudo > /dev/null; then
    echo "This needs root, and sudo is not installed. As root, run: $*" >&2
    exit 1
fi
exec sudo env "PATH=$PATH" "BOWLINE_PEERS=$BOWLINE_PEERS" \
    ${RUST_BACKTRACE:+"RUST_BACKTRACE=$RUST_BACKTRACE"} "$@"
