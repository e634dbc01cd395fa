# shellcheck shell=bash
# What test.sh needs in the guest.

# WHAT COMMAND...: a failure is noted, and the test goes on, since a boot is slow.
check() {
    local what=$1 output
    shift
    if output=$("$@" 2>&1); then
        echo "ok      $what"
    else
        printf 'FAILED  %s\n%s\n' "$what" "$output"
        echo "$what" >> failures
    fi
}

soon() {
    local deadline=$((SECONDS + 60))
    until "$@" > /dev/null 2>&1; do
        ((SECONDS < deadline)) || { "$@"; return; }
        sleep 0.5
    done
}

says() {
    local text=$1 output
    shift
    output=$("$@" 2>&1)
    [[ $output == *"$text"* ]] || { echo "no \"$text\" in: $output"; return 1; }
}

same() { [[ -n $1 && $1 == "$2" ]] || { echo "\"$1\" is not \"$2\""; return 1; }; }
fails() { ! "$@"; }

# The guest has no network device, so at each boot it gets an uplink to a namespace with a web server.
install_uplink() {
    install /dev/stdin /usr/local/sbin/uplink <<'END'
#!/bin/sh -e
ip netns add peer
ip link add eth0 up type veth peer name eth0 netns peer
ip address add 192.0.2.10/24 dev eth0
ip route add default via 192.0.2.20
ip -n peer address add 192.0.2.20/24 dev eth0
ip -n peer link set eth0 up
ip netns exec peer busybox httpd -p 80 -h /etc
END
    cat > /etc/systemd/system/uplink.service <<'END'
[Unit]
Before=network-online.target
[Service]
Type=forking
ExecStart=/usr/local/sbin/uplink
[Install]
WantedBy=network-online.target
END
    systemctl --quiet enable uplink
}

# ID TYPE CPU MEMORY SCRIPT [GROUP_TEXT]
submit() {
    cat > "/tmp/$1.hcl" <<END
job "$1" {
  type = "$2"
  group "g" {
    ${6:-}
    restart { attempts = 0 }
    reschedule {
      attempts  = 0
      unlimited = false
    }
    task "t" {
      driver = "${DRIVER:-exec}"
      config {
        command = "/bin/sh"
        args    = ["-c", "$5"]
      }
      resources {
        cpu    = $3
        memory = $4
      }
    }
  }
}
END
    bowline job run -detach "/tmp/$1.hcl" > /dev/null
}

# ID PORT
serve() {
    submit "$1" service 50 64 "echo $1 > index.html; exec busybox httpd -f -p 8080" "network {
      mode = \"bridge\"
      port \"http\" {
        static = $2
        to     = 8080
      }
    }"
}

api() { curl -fsS "http://127.0.0.1:4646/v1/$1"; }
alloc_of() { api "job/$1/allocations" | grep -oP '"ID":"\K[0-9a-f-]{36}'; }
cgroup_of() { echo /sys/fs/cgroup/nomad.slice/*"$(alloc_of "$1")"*; }
servers() { pgrep -f 'httpd -f' | xargs; }

fetch() { ip netns exec "$1" busybox timeout 10 busybox wget -qO- "http://$2"; }
published() { fetch peer 192.0.2.10:8001 && fetch peer 192.0.2.10:8002; }
outbound() { fetch "$(alloc_of boxed)" 192.0.2.20/hostname; }
hairpin() { fetch "$(alloc_of boxed)" 192.0.2.10:8001; }
connected() { published && outbound && hairpin; }

# COMMAND...: no request of the peer's is lost while it runs.
under_traffic() {
    rm -f /tmp/enough
    (
        for _ in {1..2000}; do
            published > /dev/null || exit 1
            [[ ! -e /tmp/enough ]] || exit 0
            sleep 0.2
        done
        exit 1
    ) &
    local sender=$! status=0
    "$@" || status=$?
    touch /tmp/enough
    wait $sender || { echo "a request was lost"; return 1; }
    return $status
}
