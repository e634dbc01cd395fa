#!/bin/bash
# Runs in the guest, once for each boot. It shows what needs systemd, cgroup v2 or a real reboot.
set -u
# shellcheck source=scripts/vm-test/lib.sh
. ./lib.sh

install_bowline() {
    systemctl --quiet disable --now firewalld
    install_uplink
    check "the package installs, and says how to start" says "systemctl enable --now" dpkg -i bowline.deb
    check "and starts nothing" fails systemctl is-active bowline
    echo 'plugin "raw_exec" { config { enabled = true } }' > /etc/bowline/raw_exec.hcl
    systemctl --quiet enable --now bowline
}

agent_pid() { systemctl show --value -p MainPID bowline; }
stop_and_start() { systemctl stop bowline && fails api jobs && published && systemctl start bowline; }
kill_and_return() {
    local before
    before=$(agent_pid)
    systemctl kill --signal KILL bowline && soon fails test -e "/proc/$before" && soon api jobs
}

unit() {
    check "the API answers as soon as the unit has started" api agent/health
    check "bowline doctor finds nothing wrong" bowline doctor -config /etc/bowline
    serve boxed 8001
    DRIVER=raw_exec serve raw 8002
    check "an exec and a raw_exec task serve" soon connected
    PIDS=$(servers)
    check "no request is lost in systemctl restart" under_traffic systemctl restart bowline
    check "nor in stop and start" under_traffic stop_and_start
    check "nor when the unit is killed, and comes back by itself" under_traffic kill_and_return
    check "systemctl reload succeeds" systemctl reload bowline
    check "and reloads" soon says "reloaded the configuration" journalctl -u bowline
    echo 'log_levle = "debug"' > /etc/bowline/bad.hcl
    check "and fails on a bad file" fails systemctl reload bowline
    rm /etc/bowline/bad.hcl
    systemctl daemon-reload
    check "the tasks have their pids" same "$PIDS" "$(servers)"
}

runs_the_installed_binary() { same /usr/bin/bowline "$(readlink "/proc/$(agent_pid)/exe")"; }

upgrade() {
    local before
    before=$(agent_pid)
    echo '# edited' >> /etc/bowline/agent.hcl
    check "no request is lost in an upgrade of the package" under_traffic dpkg -i next.deb
    check "which restarts the agent" fails same "$before" "$(agent_pid)"
    check "as the new binary" runs_the_installed_binary
    check "and keeps an edited configuration" grep -q edited /etc/bowline/agent.hcl
    before=$(agent_pid)
    echo 'log_levle = "debug"' > /etc/bowline/bad.hcl
    check "an upgrade names a bad file" says bad.hcl dpkg -i next.deb
    check "and leaves the old agent running" same "$before" "$(agent_pid)"
    rm /etc/bowline/bad.hcl
    check "the tasks have their pids" same "$PIDS" "$(servers)"
}

removal() {
    PIDS=$(servers)
    check "no request is lost in removing the package" under_traffic dpkg --remove bowline
    check "which stops the agent" fails api jobs
    check "and keeps the configuration" grep -q edited /etc/bowline/agent.hcl
    check "purging it keeps the state" says "Keeping /var/lib/bowline" dpkg --purge bowline
    check "but not its configuration" fails test -e /etc/bowline/agent.hcl
    check "nor a link to its unit" fails test -L /etc/systemd/system/multi-user.target.wants/bowline.service
    dpkg -i next.deb > /dev/null
    check "installed again, it starts" systemctl enable --now bowline
    check "the tasks have their pids" same "$PIDS" "$(servers)"
    check "and it can stop them" bowline job stop boxed raw later
    check "so that none is left" fails pgrep -f 'httpd -f'
}

used() { awk '/^usage_usec/ { print $2 }' "$1/cpu.stat"; }
shares_are_one_to_four() {
    local light heavy light_from heavy_from tenths
    light=$(cgroup_of light) heavy=$(cgroup_of heavy)
    light_from=$(used "$light") heavy_from=$(used "$heavy")
    sleep 5
    tenths=$((10 * ($(used "$heavy") - heavy_from) / ($(used "$light") - light_from)))
    echo "the ratio is $tenths/10"
    ((tenths >= 30 && tenths <= 50))
}
is_running() { says '"ClientStatus":"running"' api "job/$1/allocations"; }

limits() {
    check "the node has cgroup v2" says "os.cgroups.version = 2" \
        bash -c "bowline node status -self -verbose | tr -s ' '"
    check "memory.max is the task's memory" same $((64 << 20)) "$(cat "$(cgroup_of boxed)/memory.max")"
    submit hog batch 50 32 "busybox dd if=/dev/zero of=/dev/null bs=128M count=1"
    check "a task that outgrows it is killed" soon says failed api job/hog/allocations
    check "with an event" says "OOM Killed" bowline alloc status "$(alloc_of hog)"
    submit light service 100 32 "while :; do :; done"
    submit heavy service 400 32 "while :; do :; done"
    soon is_running light && soon is_running heavy
    check "busy tasks of 100 and 400 MHz share a processor 1 to 4" shares_are_one_to_four
    local heavy
    heavy=$(cgroup_of heavy)
    for job in hog light heavy; do bowline job stop -purge -detach $job > /dev/null; done
    check "a stopped task's cgroup goes" soon fails test -d "$heavy"
}

with_ufw() {
    check "ufw is enabled" ufw --force enable
    check "traffic flows in, out and round" soon connected
    check "its policy stays" says "-P FORWARD DROP" iptables -S FORWARD
    check "ufw is reloaded" ufw reload
    check "traffic flows again" soon connected
    check "node status tells of the repair" soon says "Repaired the network" bowline node status -self
    check "the tasks have their pids" same "$PIDS" "$(servers)"
}

with_firewalld() {
    check "firewalld is started" systemctl start firewalld
    soon firewall-cmd --state
    check "published ports answer" soon published
    check "node status gives the cure for outbound traffic" \
        soon says "--add-interface=nomad" bowline node status -self
    check "which is cut off" fails outbound
    local cure
    cure=$(api "node/$(bowline node status -quiet)" | grep -oP 'run: \Kfirewall-cmd[^"]*' | tail -n 1)
    check "the cure is taken: $cure" bash -c "$cure"
    check "traffic flows in, out and round" soon connected
    check "firewalld is reloaded" firewall-cmd --reload
    check "traffic flows again" soon connected
    check "bowline doctor is content" bowline doctor -config /etc/bowline
    check "the tasks have their pids" same "$PIDS" "$(servers)"
    check "the reload was not taken for another firewall" \
        fails says "nft insert" bowline node status -self
    serve later 8003
    check "a new allocation serves" soon fetch peer 192.0.2.10:8003
    check "and is not warned" fails says firewall-cmd bowline alloc status "$(alloc_of later)"
}

allocations() { for job in boxed raw once; do alloc_of $job; done; }
leases() { find /run/cni/nomad -name '172.*' | wc -l; }

if ((BOOT == 1)); then
    uname -sr
    install_bowline
    unit
    upgrade
    limits
    with_ufw
    DRIVER=raw_exec submit once batch 50 32 "echo ran >> /var/tmp/once"
    check "a batch job completes" soon says '"ClientStatus":"complete"' api job/once/allocations
    allocations > allocations.before
    reboot
fi

check "after a reboot with ufw on, the services come back by themselves" soon connected
check "as the same allocations" same "$(cat allocations.before)" "$(allocations)"
check "a task that heeds no SIGTERM did not hold up the shutdown" \
    says "Signal: 15" bowline alloc status "$(alloc_of boxed)"
check "with one lease each" same 2 "$(leases)"
check "the batch job does not run again" same ran "$(cat /var/tmp/once)"
PIDS=$(servers)
check "ufw is disabled" ufw disable
with_firewalld
removal

if [[ -e failures ]]; then
    journalctl --no-pager --output cat --unit bowline
    echo "vm-test: $(wc -l < failures) checks failed"
    exit 1
fi
echo "vm-test: every check passed"
