//! The keys of a container's `config`, and the node's options that guard them.

use serde_json::{Value, json};
use testkit::isolated;

use super::{Dockerd, job, plugin, task};
use crate::harness::story::{client, network, with_task};
use crate::harness::{Agent, BRIDGE, bowline};

const ALLOWING: &str = r#"allow_privileged = true
    allow_caps   = ["chown", "kill", "net_raw"]
    extra_labels = ["job*"]
    volumes { enabled = true }"#;

const MANY_KEYS: &str = r#"entrypoint = ["/bin/env", "FROM=entrypoint"]
    work_dir = "/www"
    init = true
    interactive = true
    labels { index = "${NOMAD_ALLOC_INDEX}" }
    logging {
      type = "local"
      config { max-size = "1m" }
    }
    runtime = "runc"
    healthchecks { disable = true }
    hostname = "box"
    mac_address = "02:00:00:00:00:07"
    dns_servers = ["192.0.2.8"]
    dns_search_domains = ["example.test"]
    dns_options = ["ndots:2"]
    extra_hosts = ["db:192.0.2.7"]
    volumes = ["local/conf:/conf", "WORK/outside:/outside:ro"]
    mount {
      source = "kept"
      target = "/kept"
      volume_options {
        labels { owner = "me" }
      }
    }
    mounts = [
      { type = "tmpfs", target = "/scratch", tmpfs_options = { size = 1048576 } },
      { type = "bind", source = "../alloc/data", target = "/data", readonly = true },
    ]
    devices = [{ host_path = "/dev/zero", container_path = "/dev/nought" }]
    readonly_rootfs = true
    cap_add = ["NET_RAW"]
    cap_drop = ["kill"]
    security_opt = ["no-new-privileges"]
    group_add = ["77"]
    ipc_mode = "private"
    userns_mode = "host"
    cgroupns = "private"
    memory_hard_limit = 400
    cpu_hard_limit = true
    cpuset_cpus = "0"
    shm_size = 2097152
    pids_limit = 50
    oom_score_adj = 900
    ulimit { nofile = "100:200" }
    sysctl = { "net.core.somaxconn" = "99" }"#;

const LOOKS_AROUND: &str = "echo $FROM $(pwd) $(hostname) $(id -G) $(ulimit -n) $(ulimit -Hn)
    cat /outside/file /sys/class/net/eth0/address /proc/sys/net/core/somaxconn /etc/resolv.conf
    grep CapBnd /proc/self/status; grep -o '192.0.2.7.db' /etc/hosts; head -c 3 /dev/nought | wc -c
    for dir in / /outside /data /conf /kept /scratch /alloc /local /secrets; do
        touch $dir/new && echo wrote $dir
    done; echo done; sleep 600";

#[test]
fn each_key_reaches_the_container() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let agent = Agent::start(host, &plugin(ALLOWING));
        host.write("outside/file", "from the host\n");
        let config = MANY_KEYS.replace("WORK", &host.dir().display().to_string());
        let many = job("many", &task("t", &config, LOOKS_AROUND));
        let alloc = agent.run_until(&many, "running");
        assert_eq!(
            agent.wait_for_log(&alloc, "t", "done"),
            "entrypoint /www box 0 77 100 200\nfrom the host\n02:00:00:00:00:07\n99\n\
             search example.test\nnameserver 192.0.2.8\noptions ndots:2\n\
             CapBnd:\t0000000000002001\n192.0.2.7\tdb\n3\nwrote /conf\nwrote /kept\nwrote /scratch\n\
             wrote /alloc\nwrote /local\nwrote /secrets\ndone\n"
        );
        assert!(host.dir().join(format!("data/alloc/{}/t/local/conf/new", alloc.id)).exists());
        let found = docker.inspect(&alloc, "t");
        for (path, value) in [
            ("/Config/Labels/index", json!("0")),
            ("/Config/Labels/com.hashicorp.nomad.job_name", json!("many")),
            ("/Config/Labels/com.hashicorp.nomad.task_name", Value::Null),
            ("/Config/OpenStdin", json!(true)),
            ("/Config/Healthcheck/Test", json!(["NONE"])),
            ("/HostConfig/Init", json!(true)),
            ("/HostConfig/LogConfig", json!({"Type": "local", "Config": {"max-size": "1m"}})),
            ("/HostConfig/SecurityOpt", json!(["no-new-privileges"])),
            ("/HostConfig/Memory", json!(400 << 20)),
            ("/HostConfig/MemoryReservation", json!(300 << 20)),
            ("/HostConfig/CpuShares", json!(100)),
            ("/HostConfig/CpuPeriod", json!(100_000)),
            ("/HostConfig/CpusetCpus", json!("0")),
            ("/HostConfig/ShmSize", json!(2 << 20)),
            ("/HostConfig/PidsLimit", json!(50)),
            ("/HostConfig/OomScoreAdj", json!(900)),
            ("/HostConfig/UsernsMode", json!("host")),
            ("/HostConfig/CgroupnsMode", json!("private")),
        ] {
            assert_eq!(found.pointer(path).unwrap_or(&Value::Null), &value, "{path}");
        }
        assert_eq!(docker.cli(&["volume", "inspect", "-f", "{{.Labels.owner}}", "kept"]), "me\n");

        // What the server gives back is the same job.
        let stored = json!({"Job": agent.get("/v1/job/many")}).to_string();
        agent.request("POST", "/v1/jobs", &[], &stored).json();
        assert_eq!(agent.get("/v1/job/many")["Version"], 0);

        let alloc = agent.run_container("tty", "tty = true", "tty; echo two >&2", "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "/dev/pts/0\r\ntwo\r\n");
        let modes = "pid_mode = \"host\"\n uts_mode = \"host\"";
        let alloc = agent.run_container("modes", modes, "hostname; test $$ != 1", "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "node1\n");
    });
}

#[test]
fn what_the_node_does_not_allow_fails_with_the_option_that_would() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let agent = Agent::start(host, &plugin("allowed_modes { pid = [] }\n pids_limit = 99"));
        let refusals = [
            ("privileged = true", "allow_privileged = true"),
            ("cap_add = [\"net_admin\"]", "allow_caps"),
            ("runtime = \"runsc\"", "allow_runtimes"),
            ("pid_mode = \"host\"", "allowed_modes"),
            ("pids_limit = 100", "raise pids_limit"),
            ("volumes = [\"/etc:/host\"]", "volumes { enabled = true }"),
            ("volumes = [\"../../..:/host\"]", "volumes { enabled = true }"),
            ("mount { target = \"/kept\" }", "volumes { enabled = true }"),
            ("load = \"../../../../../rootfs.tar\"\n force_pull = true", "outside the allocation"),
            ("entrypoint = [\"/missing\"]", "no such file"),
        ];
        for (number, (config, cure)) in refusals.iter().enumerate() {
            agent
                .run_container(&format!("j{number}"), config, "", "failed")
                .assert_event("t", cure);
        }

        // Nor does a link that an earlier run left lead out.
        let linker =
            task("t", "volumes = [\"local/a/b:/b\"]", "rm -r /local/a; ln -s /etc /local/a");
        let again = "restart {\n attempts = 1\n delay = \"10ms\"\n}\n";
        let alloc = agent.run_until(&job("link", &format!("{again}{linker}")), "failed");
        alloc.assert_event("t", "from outside its allocation");

        let hog = with_task(&task("t", "", "exec tail /dev/zero"), "resources { memory = 16 }");
        let alloc =
            agent.run_until(&job("hog", &format!("restart {{ attempts = 0 }}\n{hog}")), "failed");
        alloc.assert_event("t", "Exit Code: 137");
        docker.wait_until_empty();
    });
}

#[test]
fn a_host_volume_is_mounted_without_leave_to_mount_anything_else() {
    isolated(|host| {
        let _docker = Dockerd::start(host);
        host.write("store/f", "ahoy\n");
        let offer = format!("host_volume \"store\" {{ path = {:?} }}", host.dir().join("store"));
        let agent = Agent::start(host, &client(&offer));
        let mount = |at, read_only| {
            format!(
                "volume_mount {{\n volume = \"v\"\n destination = \"{at}\"\n read_only = {read_only}\n}}\n"
            )
        };
        let script = "cp /ro/f /rw/copy; touch /ro/no; echo done; sleep 600";
        let task = with_task(&task("t", "", script), &(mount("/ro", true) + &mount("/rw", false)));
        let group = format!("volume \"v\" {{\n type = \"host\"\n source = \"store\"\n}}\n{task}");
        agent.wait_for_log(&agent.run_until(&job("web", &group), "running"), "t", "done");
        assert_eq!(host.sh("ls store; cat store/copy"), "copy\nf\nahoy\n");
    });
}

#[test]
fn a_mistake_in_config_is_shown_at_its_line() {
    isolated(|host| {
        let ports = network("host", "port \"http\" {}");
        for (network, config, complaint) in [
            ("", "volume = [\"a:b\"]", "Did you mean \"volumes\"?"),
            ("", "isolation = \"hyperv\"", "`isolation` is not supported"),
            ("", "volumes = [\"/data\"]", "SOURCE:TARGET"),
            ("", "mount { tagret = \"/a\" }", "Did you mean \"target\"?"),
            ("", "privileged = \"yes\"", "must be true or false"),
            ("", "labels { a = \"${NOMAD_TASK_NAM}\" }", "NOMAD_TASK_NAME"),
            (ports.as_str(), "ports = [\"htttp\"]", "there is no port \"htttp\""),
            (ports.as_str(), "port_map { db = 1 }", "there is no port \"db\""),
            (BRIDGE, "hostname = \"box\"", "Move it to the group's `network`"),
        ] {
            let text = job("web", &format!("{network}\n{}", task("t", config, "")));
            let line = text.lines().position(|line| line.contains(config)).unwrap() + 1;
            host.write("job.hcl", text);
            let outcome = bowline(host, &["job", "validate", "job.hcl"]).exits(1);
            outcome.complains(complaint).complains(&format!("job.hcl:{line}:"));
        }
    });
}
