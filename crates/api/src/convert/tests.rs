use std::time::Duration;

use model::{JobVersion, RestartMode, Timestamp};
use serde_json::{Value, json};

use super::*;

const GROUP: &str = "/TaskGroups/0";
const NETWORK: &str = "/TaskGroups/0/Networks/0";
const TASK: &str = "/TaskGroups/0/Tasks/0";

/// A small valid job, with `changes` written into the object at `pointer`.
fn job_with(pointer: &str, changes: Value) -> Value {
    let task = json!({"Name": "t", "Driver": "exec", "Config": {"command": "/bin/true"}});
    let group = json!({"Name": "g", "Networks": [{"Mode": "bridge"}], "Tasks": [task]});
    let mut job = json!({"ID": "web", "TaskGroups": [group]});
    let object = job.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
    object.extend(changes.as_object().unwrap().clone());
    job
}

fn convert(job: Value) -> Result<Accepted, Vec<Problem>> {
    to_model(&crate::job::from_json(job).unwrap())
}

/// The one thing wrong with the changed job.
#[track_caller]
fn refusal(pointer: &str, changes: Value) -> String {
    let problems = convert(job_with(pointer, changes)).unwrap_err();
    assert_eq!(problems.len(), 1, "{problems:#?}");
    problems[0].to_string()
}

#[test]
fn defaults_are_nomads() {
    let job = convert(job_with("", json!({}))).unwrap().job;
    let (group, task) = (&job.groups[0], &job.groups[0].tasks[0]);
    assert_eq!(
        (job.name.as_str(), job.priority, &job.datacenters[..]),
        ("web", 50, &["*".to_owned()][..])
    );
    assert_eq!((group.count, group.disk_mb, group.reschedule.unlimited), (1, 300, true));
    assert_eq!((task.resources.cpu_mhz, task.resources.memory_mb), (100, 300));
    assert_eq!((task.restart.attempts, task.kill_timeout), (2, Duration::from_secs(5)));
}

#[test]
fn a_tasks_restart_block_merges_over_its_groups() {
    let mut job = job_with(GROUP, json!({"RestartPolicy": {"Attempts": 7, "Mode": "delay"}}));
    job["TaskGroups"][0]["Tasks"][0]["RestartPolicy"] = json!({"Attempts": 1});
    let restart = convert(job).unwrap().job.groups[0].tasks[0].restart;
    assert_eq!((restart.attempts, restart.mode), (1, RestartMode::Delay));
}

#[test]
fn a_job_that_uses_every_field_survives_the_round_trip() {
    let constraint = json!([{"LTarget": "${meta.rack}", "Operand": "regexp", "RTarget": "^r"}]);
    let affinity = json!([{"LTarget": "${meta.disk}", "RTarget": "ssd", "Weight": -7}]);
    let spread =
        json!([{"Attribute": "${meta.rack}", "SpreadTarget": [{"Value": "a", "Percent": 9}]}]);
    let exec = json!({
        "Name": "a", "Driver": "exec", "User": "www", "Env": {"A": "${B}"}, "Meta": {"t": "1"},
        "Config": {"command": "x", "args": ["a", 1], "work_dir": "/w", "pid_mode": "host",
                   "ipc_mode": "private", "cap_add": ["NET_RAW"], "cap_drop": ["all"]},
        "Constraints": constraint, "Affinities": affinity,
        "Resources": {"Cores": 7, "MemoryMB": 77, "MemoryMaxMB": -1},
        "VolumeMounts": [{"Volume": "v", "Destination": "${NOMAD_TASK_DIR}/v", "ReadOnly": true}],
        "RestartPolicy": {"Delay": 1}, "KillSignal": "SIGHUP", "KillTimeout": 9,
        "LogConfig": {"MaxFiles": 2, "MaxFileSizeMB": 3, "Disabled": true},
    });
    let raw =
        json!({"Name": "b", "Driver": "raw_exec", "Config": {"command": "y", "oom_score_adj": 5}});
    let network = json!({
        "Mode": "cni/lan", "CNI": {"Args": {"A": "${node.class}"}}, "Hostname": "h", "DNS": {"Servers": ["::1"], "Searches": ["a.b"], "Options": ["ndots:2"]},
        "ReservedPorts": [{"Label": "z", "Value": 80, "To": 81, "HostNetwork": "lan"}],
        "DynamicPorts": [{"Label": "a", "To": -1}],
    });
    let job = convert(json!({
        "ID": "id", "Name": "name", "Namespace": "prod", "Region": "eu", "Type": "batch", "Priority": 9, "Stop": true,
        "Datacenters": ["a*"], "NodePool": "p", "Constraints": constraint, "Meta": {"j": "1"},
        "Reschedule": {"Attempts": 3}, "Affinities": affinity, "Spreads": spread,
        "TaskGroups": [{
            "Name": "g", "Count": 0, "Constraints": constraint, "Meta": {"g": "1"}, "Networks": [network],
            "Affinities": affinity, "Spreads": spread,
            "Volumes": {"v": {"Type": "host", "Source": "s", "ReadOnly": true}},
            "EphemeralDisk": {"SizeMB": 500, "Sticky": true, "Migrate": true}, "RestartPolicy": {"Attempts": 9}, "Tasks": [exec, raw],
            "Disconnect": {"LostAfter": 60_000_000_000_u64, "Reconcile": "keep_original"},
        }],
    }))
    .unwrap()
    .job;
    let version = JobVersion { job, number: 3, index: 8, submitted: Timestamp::UNIX_EPOCH };
    let again = convert(serde_json::to_value(from_model(&version)).unwrap()).unwrap();
    assert_eq!(again.job, version.job);
    assert_eq!(again.warnings, []);
}

#[test]
fn a_slip_gets_the_nearest_word() {
    for (pointer, changes, expected) in [
        (NETWORK, json!({"Mode": "brigde"}), "bridge"),
        ("", json!({"Type": "bacth"}), "batch"),
        (TASK, json!({"Driver": "rawexec"}), "raw_exec"),
        (TASK, json!({"Config": {"comand": "x"}}), "command"),
        (TASK, json!({"Config": {"command": "x", "cap_add": ["net_rwa"]}}), "net_raw"),
        (TASK, json!({"KillSignal": "TERM"}), "SIGTERM"),
        (GROUP, json!({"RestartPolicy": {"Mode": "dealy"}}), "delay"),
        (GROUP, json!({"Constraints": [{"LTarget": "${node.clas}"}]}), "class"),
        (GROUP, json!({"Constraints": [{"LTarget": "a", "Operand": "regex"}]}), "regexp"),
    ] {
        let shown = refusal(pointer, changes);
        assert!(shown.ends_with(&format!("Did you mean \"{expected}\"?")), "{shown}");
    }
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    for (pointer, changes, name) in [
        (
            GROUP,
            json!({"Services": [{"Name": "s", "Connect": {"Native": true}}]}),
            "`connect.native`",
        ),
        (GROUP, json!({"Volumes": {"v": {"Type": "csi", "Source": "s"}}}), "\"csi\""),
        (GROUP, json!({"Volumes": {"v": {"Source": "s", "PerAlloc": true}}}), "`per_alloc`"),
        (TASK, json!({"Driver": "podman"}), "\"podman\""),
        (TASK, json!({"Vault": {}}), "`vault`"),
        (TASK, json!({"Identity": {"Env": true}}), "`identity`"),
    ] {
        let shown = refusal(pointer, changes);
        assert!(shown.contains(&format!("{name} is not supported")), "{shown}");
    }
}

#[test]
fn a_bad_value_is_refused_where_it_stands() {
    let port = |label: &str, value: i64| json!({"Label": label, "Value": value});
    for (pointer, changes, expected) in [
        ("", json!({"ID": "../x"}), "ID: the job ID \"../x\" cannot be read as a path"),
        (GROUP, json!({"Count": 50_001}), "Count: `count` is 50001; it must be from 0 to 50000"),
        (
            GROUP,
            json!({"ReschedulePolicy": {"Attempts": 1001, "Unlimited": false}}),
            "`attempts` is 1001; it must be from 0 to 1000",
        ),
        (GROUP, json!({"Count": -1}), "Count: `count` is -1"),
        (GROUP, json!({"RestartPolicy": {"Attempts": 500}}), "500 attempts 15s apart do not fit"),
        (
            GROUP,
            json!({"ReschedulePolicy": {"Attempts": 2, "Interval": 60_000_000_000_i64}}),
            "both `attempts` and",
        ),
        (
            GROUP,
            json!({"Constraints": [{"LTarget": "a", "Operand": "semver", "RTarget": "x"}]}),
            "not a version range",
        ),
        (
            NETWORK,
            json!({"ReservedPorts": [port("a", 65536)]}),
            "ReservedPorts[0].Value: `static` is 65536",
        ),
        (
            NETWORK,
            json!({"ReservedPorts": [port("a", 80), port("b", 80)]}),
            "80 is used by both \"a\" and \"b\"",
        ),
        (
            NETWORK,
            json!({"DynamicPorts": [port("a", 0), port("a", 0)]}),
            "[1].Label: the port label \"a\" is used twice",
        ),
        (NETWORK, json!({"Mode": "cni/"}), "Mode: \"\" cannot name a CNI network"),
        (NETWORK, json!({"CNI": {"Args": {"A": "b;C=d"}}}), "argument \"A\" holds \";\""),
        (NETWORK, json!({"Hostname": "a b"}), "Hostname: \"a b\" is not a hostname"),
        (NETWORK, json!({"DNS": {"Searches": ["a\nnameserver"]}}), "DNS.Searches[0]:"),
        (TASK, json!({"Name": "a/b"}), "Name: the task name \"a/b\" cannot contain '/'"),
        (TASK, json!({"Config": {}}), "Config: the exec driver needs `command`"),
        (
            TASK,
            json!({"Config": {"command": "x", "args": "y"}}),
            "Config.args: `args` must be a list",
        ),
        (TASK, json!({"Env": {"A=B": ""}}), "cannot be the name of an environment variable"),
        (TASK, json!({"Resources": {"CPU": 1, "Cores": 1}}), "`cpu` or `cores`, not both"),
        (TASK, json!({"Resources": {"MemoryMaxMB": 299}}), "is 299; it must be from 300"),
        (TASK, json!({"Affinities": [{"LTarget": "a", "Weight": 0}]}), "`weight` 0"),
        (TASK, json!({"Affinities": [{"LTarget": "a", "Weight": 101}]}), "from -100 to 100"),
        ("", json!({"Affinities": [{"Operand": "distinct_hosts"}]}), "cannot use `distinct_hosts`"),
        ("", json!({"Spreads": [{}]}), "Spreads[0]: the spread has no `attribute`"),
        (
            GROUP,
            json!({"Spreads": [{"Attribute": "${meta.a}", "SpreadTarget": [{"Percent": 101}]}]}),
            "adds up to 101",
        ),
        (GROUP, json!({"Volumes": {"v": {}}}), "Volumes.v: the volume has no `source`"),
        (
            TASK,
            json!({"VolumeMounts": [{"Volume": "v", "Destination": "/v"}]}),
            "no `volume` \"v\"",
        ),
        (TASK, json!({"KillTimeout": -1}), "KillTimeout: `kill_timeout` must be from 0s"),
        (TASK, json!({"LogConfig": {"MaxFiles": 30}}), "log storage (300 MB) must be less"),
    ] {
        let shown = refusal(pointer, changes);
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn what_has_no_effect_is_named_in_a_warning() {
    let changes = json!({"Mode": "host", "MBits": 10, "DynamicPorts": [{"Label": "a", "To": 80}]});
    let warnings = convert(job_with(NETWORK, changes)).unwrap().warnings;
    let paths: Vec<_> = warnings.iter().map(|warning| warning.path.as_str()).collect();
    let network = "TaskGroups[0].Networks[0]";
    assert_eq!(paths, [format!("{network}.MBits"), format!("{network}.DynamicPorts[0].To")]);
}

#[test]
fn a_reference_to_nothing_is_an_error_where_it_would_fail_and_else_a_warning() {
    let with = |mode: &str, key: &str, value: Value| {
        let mut job =
            job_with(NETWORK, json!({"Mode": mode, "DynamicPorts": [{"Label": "my-web"}]}));
        job["Meta"] = json!({"tier": "a"});
        job["TaskGroups"][0]["Tasks"][0]["Env"] = json!({"NOMAD_OWN": "1"});
        job["TaskGroups"][0]["Tasks"][0][key] = value;
        convert(job)
    };
    let in_args = |mode, text| with(mode, "Config", json!({"command": "x", "args": ["a", text]}));
    let sound = "${NOMAD_PORT_my_web} ${NOMAD_ALLOC_IP_my-web} ${NOMAD_META_TIER} ${NOMAD_OWN} \
                 ${node.class} ${attr.any} ${meta.any} ${HOME} ${NOMAD_X:-1}";
    assert_eq!(in_args("bridge", sound).unwrap().warnings, []);
    assert_eq!(
        in_args("bridge", "${NOMAD_PORT_my-wbe}").unwrap_err()[0].to_string(),
        "TaskGroups[0].Tasks[0].Config.args[1]: ${NOMAD_PORT_my-wbe} is not set here. \
         Did you mean \"NOMAD_PORT_my-web\"?"
    );
    for slip in ["${NOMAD_ALLOC_IP_my_web}", "${NOMAD_META_teir}", "${node.clas}"] {
        assert!(in_args("host", slip).is_err(), "{slip}");
    }
    for key in ["Env", "Meta"] {
        let warnings = with("host", key, json!({"A": "${NOMAD_ADDR_web}"})).unwrap().warnings;
        assert_eq!(warnings[0].path, format!("TaskGroups[0].Tasks[0].{key}.A"));
    }
    let in_template = |text: &str| {
        let templates = json!([{"DestPath": "local/a", "EmbeddedTmpl": text}]);
        with("host", "Templates", templates).unwrap().warnings
    };
    let sound = r#"{{ env "NOMAD_PORT_my_web" }} {{ env "PATH" }} {{ env "attr.any" }} {{ envOrDefault "NOMAD_X" "1" }}"#;
    assert_eq!(in_template(sound), []);
    let warnings = in_template("a\n{{ env \"NOMAD_PORT_my_wbe\" }}");
    assert_eq!(warnings[0].line, Some(2));
    assert!(warnings[0].to_string().ends_with("Did you mean \"NOMAD_PORT_my_web\"?"));
    assert!(refusal(NETWORK, json!({"Hostname": "${NOMAD_TASK_NAME}"})).contains("not set here"));
}

#[test]
fn the_constraints_that_nomad_adds_are_dropped_by_name() {
    let semver = |name: &str, range: &str| json!({"LTarget": format!("${{attr.{name}}}"), "Operand": "semver", "RTarget": range});
    let constraints = [
        semver("consul.version", ">= 1.8.0"),
        semver("plugins.cni.version.bridge", ">= 0.4.0"),
        semver("plugins.cni.version.macvlan", ">= 0.4.0"),
    ];
    let accepted = convert(job_with(GROUP, json!({"Constraints": constraints}))).unwrap();
    assert_eq!((accepted.job.groups[0].constraints.len(), accepted.warnings.len()), (1, 2));
    assert!(accepted.warnings[0].to_string().contains("${attr.consul.version} has no effect"));

    let constraints = [semver("consul.version", ">= 1.8.0"), json!({"Operand": "distinct_hosts"})];
    let shown = refusal(TASK, json!({"Constraints": constraints}));
    assert!(shown.contains("Constraints[1]: `distinct_hosts` cannot be set on a task"), "{shown}");
}
