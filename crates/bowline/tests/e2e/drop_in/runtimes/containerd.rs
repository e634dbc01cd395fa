//! containerd, by itself and under kubelet.

use std::process::Command;

use serde_json::json;
use testkit::{Host, containerd, ctr, isolated, kubelet, wait_until};

use super::{NETWORK, install, peer, prepare, serves, wait_for_port, wait_for_teardown};
use crate::harness::{Background, Outcome};

const IMAGE: &str = "localhost/busybox:1";
const SOCKET: &str = "/run/containerd/containerd.sock";
const WEB_SERVER: [&str; 7] = ["/bin/busybox", "httpd", "-f", "-p", "8080", "-h", "/www"];

/// Starts it with one image, made here since there is no registry, in the namespace `k8s.io`.
fn start(host: &Host) -> Background {
    prepare(host);
    let plugins = install(host, "plugins");
    host.write("test.conflist", NETWORK);
    host.sh("rm -rf /etc/cni; mkdir -p /etc/cni/net.d; mv test.conflist /etc/cni/net.d");
    let config = format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
          sandbox_image = "{IMAGE}"
          restrict_oom_score_adj = true
          disable_apparmor = true
          cni.bin_dir = {plugins:?}"#
    );
    host.write("containerd.toml", config);
    let root = host.dir().join("containerd").display().to_string();
    let mut command = peer(host, &containerd(), ["--config", "containerd.toml", "--root", &root]);
    let mut daemon = Background::start(host, &mut command);
    daemon.wait_for_line("successfully booted");

    let sum = host.sh("tar -C rootfs -cf rootfs.tar .; sha256sum rootfs.tar | head -c 64");
    let image = json!({
        "architecture": std::env::consts::ARCH,
        "os": "linux",
        "config": {"Cmd": ["/bin/busybox", "sleep", "600"]},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{sum}")]},
    });
    let manifest = json!([{"Config": "image.json", "RepoTags": [IMAGE], "Layers": ["rootfs.tar"]}]);
    host.write("image.json", image.to_string());
    host.write("manifest.json", manifest.to_string());
    host.sh("tar -cf image.tar manifest.json image.json rootfs.tar");
    Outcome::of(host, &mut client(host, &["image", "import", "image.tar"]), "").succeeds();
    daemon
}

fn client(host: &Host, args: &[&str]) -> Command {
    peer(host, &ctr(), ["--address", SOCKET, "--namespace", "k8s.io"].iter().chain(args))
}

#[test]
fn containerd_runs_a_container() {
    isolated(|host| {
        let _daemon = start(host);
        // ctr looks nowhere else.
        host.sh("mkdir opt opt.work
            mount -t overlay -o lowerdir=/opt,upperdir=$PWD/opt,workdir=$PWD/opt.work overlay /opt
            mkdir -p /opt/cni/bin; mount --bind plugins /opt/cni/bin");
        let mut command = client(host, &["run", "--rm", "--cni", IMAGE, "web"]);
        let mut run = Background::start(host, command.args(WEB_SERVER));
        wait_until("the container to answer", || serves(host, "", "10.88.0.2:8080"));

        Outcome::of(host, &mut client(host, &["task", "kill", "-s", "KILL", "web"]), "").succeeds();
        run.wait();
        wait_for_teardown(host, "10.88.0");
    });
}

#[test]
fn kubelet_runs_a_pod_with_a_host_port_and_a_bandwidth_limit() {
    isolated(|host| {
        let _daemon = start(host);
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "web", "annotations": {"kubernetes.io/egress-bandwidth": "1M"}},
            "spec": {
                "terminationGracePeriodSeconds": 1,
                "containers": [{
                    "name": "httpd",
                    "image": IMAGE,
                    "imagePullPolicy": "Never",
                    "command": WEB_SERVER,
                    "ports": [{"containerPort": 8080, "hostPort": 8001}],
                }],
            },
        });
        host.write("pods/web.json", pod.to_string());
        let _kubelet = start_kubelet(host);
        wait_for_port(host, 8001);
        assert!(host.sh("tc qdisc").contains("rate 1Mbit"));

        host.sh("rm pods/web.json");
        wait_for_teardown(host, "10.88.0");
    });
}

fn start_kubelet(host: &Host) -> Background {
    let path = |name| host.dir().join(name).display().to_string();
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        "staticPodPath": path("pods"),
        "volumePluginDir": path("volume-plugins"),
        "authentication": {"webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "enableServer": false,
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        // It then carries on when it cannot set its limits, or the machine's settings.
        "featureGates": {"KubeletInUserNamespace": true},
    });
    host.write("kubelet.json", config.to_string());
    // The machine's settings are read-only here. It skips those that already read as it wants.
    host.sh("for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 \
            kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
            kernel/keys/root_maxbytes=25000000; do
        copy=$(mktemp); setting=/proc/sys/${pair%=*}; echo ${pair#*=} > $copy
        if [ -e $setting ]; then mount --bind $copy $setting; fi
    done");
    let args =
        ["--config", "kubelet.json", "--root-dir", &path("kubelet"), "--cert-dir", &path("pki")];
    Background::start(host, &mut peer(host, &kubelet(), args))
}
