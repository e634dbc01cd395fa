#!/bin/sh
# Usage: scripts/sandbox.sh COMMAND [ARG...]
#
# Runs COMMAND as root on a throw-away host: private network, mount, pid, UTS,
# IPC and cgroup namespaces with no route out. Whatever it starts dies with it.
#
#   the host, "node1"                    namespace "peer", a dead end
#   eth0 192.0.2.10, 2001:db8::10   --   192.0.2.20, 2001:db8::20 (gateway)
#   eth1 198.51.100.10              --   198.51.100.20
#
# $WORK is a scratch folder. /run, /var/lib and writes to /etc are private.
# LIMIT is the time limit in seconds (default 300).
set -eu

v1_hierarchies() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

scratch_cgroups() {
    if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
        # On v2 a cgroup with processes cannot hand controllers down, so start at the root.
        echo "/sys/fs/cgroup/$1"
        return
    fi
    v1_hierarchies | while read -r name path; do echo "/sys/fs/cgroup/${name#name=}${path%/}/$1"; done
    if [ -d /sys/fs/cgroup/unified ]; then
        echo "/sys/fs/cgroup/unified$(sed -n 's/^0:://p' /proc/self/cgroup)/$1"
    fi
}

clean_up() {
    for dir in $CGROUPS; do
        # The kernel lets go of a dead process's cgroup a moment after it is reaped.
        for _ in 1 2 3 4 5 6 7 8 9 10; do
            find "$dir" -depth -type d -exec rmdir {} + 2> /dev/null && break
            sleep 0.1
        done
    done
    rm -rf "$SCRATCH"
}

mount_cgroups() {
    if [ -z "$(v1_hierarchies)" ]; then
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        return
    fi
    mount -t tmpfs tmpfs /sys/fs/cgroup
    v1_hierarchies | while read -r name _; do
        case $name in name=*) options=none,$name ;; *) options=$name ;; esac
        mount -t cgroup -o "$options,X-mount.mkdir" cgroup "/sys/fs/cgroup/${name#name=}"
    done
    if [ "$HYBRID" = yes ]; then mount -t cgroup2 -o X-mount.mkdir cgroup2 /sys/fs/cgroup/unified; fi
}

case ${SANDBOX_STAGE:-outside} in
outside)
    if [ "$(id -u)" != 0 ]; then
        echo "sandbox.sh: making namespaces needs root; 'make test' takes it for you" >&2
        exit 1
    fi
    SCRATCH=$(mktemp -d /tmp/sbXXXXXX)
    CGROUPS=$(scratch_cgroups "${SCRATCH##*/}")
    if [ -d /sys/fs/cgroup/unified ]; then HYBRID=yes; else HYBRID=no; fi
    trap clean_up EXIT
    trap 'exit 130' INT TERM
    chmod 755 "$SCRATCH"
    if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
        echo "+cpu +memory" > /sys/fs/cgroup/cgroup.subtree_control
    fi
    for dir in $CGROUPS; do
        mkdir "$dir"
        case $dir in /sys/fs/cgroup/cpuset/*)
            for file in cpuset.cpus cpuset.mems; do cat "$dir/../$file" > "$dir/$file"; done ;;
        esac
    done
    export SCRATCH CGROUPS HYBRID
    SANDBOX_STAGE=joining timeout --foreground -s KILL "${LIMIT:-300}" sh "$0" "$@"
    exit
    ;;
joining)
    for dir in $CGROUPS; do echo $$ > "$dir/cgroup.procs"; done
    SANDBOX_STAGE=rooted exec unshare --cgroup sh "$0" "$@"
    ;;
rooted)
    if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
        # The new root can hand controllers down only once no process is left in it.
        mkdir "$CGROUPS/init"
        echo $$ > "$CGROUPS/init/cgroup.procs"
    fi
    SANDBOX_STAGE=inside exec unshare --net --mount --pid --uts --ipc \
        --fork --kill-child --mount-proc sh "$0" "$@"
    ;;
esac

mount -t sysfs sysfs /sys
mount_cgroups
# Only net.* belongs to these namespaces; the other settings are the machine's.
for dir in kernel vm fs; do mount --bind -o ro /proc/sys/$dir /proc/sys/$dir; done
for dir in /run /var/lib; do mount -t tmpfs -o mode=755 tmpfs $dir; done
mkdir "$SCRATCH/etc" "$SCRATCH/etc.work" "$SCRATCH/work"
mount -t overlay -o "lowerdir=/etc,upperdir=$SCRATCH/etc,workdir=$SCRATCH/etc.work" overlay /etc
rm -f /etc/resolv.conf /etc/hosts
echo "nameserver 192.0.2.20" > /etc/resolv.conf
printf '127.0.0.1 localhost\n192.0.2.10 node1\n' > /etc/hosts
hostname node1
mount --make-rshared /

ip -batch - <<END
link set lo up
netns add peer
link add eth0 type veth peer name eth0 netns peer
link add eth1 type veth peer name eth1 netns peer
addr add 192.0.2.10/24 dev eth0
addr add 2001:db8::10/64 dev eth0 nodad
addr add 198.51.100.10/24 dev eth1
link set eth0 up
link set eth1 up
route add default via 192.0.2.20
route add default via 2001:db8::20
END
ip -n peer -batch - <<END
link set lo up
addr add 192.0.2.20/24 dev eth0
addr add 2001:db8::20/64 dev eth0 nodad
addr add 198.51.100.20/24 dev eth1
link set eth0 up
link set eth1 up
END
# A new namespace inherits the machine's IPv4 settings; start from a known state.
echo 0 > /proc/sys/net/ipv4/ip_forward

export WORK="$SCRATCH/work" TMPDIR="$SCRATCH/work" CHECKPOINT_DISABLE=1
unset SANDBOX_STAGE SCRATCH CGROUPS HYBRID
# No exec: this shell stays as pid 1 and reaps orphans.
"$@"
exit
