//! The same job renders the same files under Nomad and under Bowline.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use testkit::{Host, eventually, isolated};

use crate::harness::{Agent, bowline, start_nomad};

const ENV: &str = r##"# comment
T_OVER=template
 export T_B = b c # comment
T_C="a\n\u00e9\"" x
T_D='a\n' "b"
T_E=a#b
T_F=
T_G={"a": "b"}
T_I=a\nb $T_B
T_J={{ with nomadVar "nomad/jobs/cases" }}{{ .pass | toJSON }}{{ end }}
"##;

/// Runs the job on whichever agent listens, and gives what its task saw.
fn seen_by_task(host: &Host, name: &str) -> String {
    let out = host.dir().join(name);
    let script = format!(
        "(cat local/cases a/b/own $NOMAD_ALLOC_DIR/shared; stat -c '%a %u' local/cases a/b a/b/own
          env -0 | grep -z ^T_ | sort -z | tr '\\0' '|'; echo $0) > out; mv out {}",
        out.display()
    );
    let job = json!({"ID": "cases", "Type": "batch", "Meta": {"tier": "web"}, "TaskGroups": [{
        "Name": "g",
        "Tasks": [{
            "Name": "t",
            "Driver": "raw_exec",
            "Config": {"command": "/bin/sh", "args": ["-c", script, "${T_B}"]},
            "Env": {"OWN": "own", "EMPTY": "", "T_OVER": "job"},
            "Templates": [
                {"DestPath": "local/cases", "EmbeddedTmpl": include_str!("cases.tpl")},
                {"DestPath": "${NOMAD_SECRETS_DIR}/env", "EmbeddedTmpl": ENV, "Envvars": true},
                {"DestPath": "${NOMAD_ALLOC_DIR}/shared", "EmbeddedTmpl": "plain\n"},
                {"DestPath": "/a/b/own", "EmbeddedTmpl": "[[ 1 ]] {{ 2 }}\n", "LeftDelim": "[[",
                 "RightDelim": "]]", "Perms": "750", "Uid": 7, "Gid": 8},
            ],
        }],
    }]});
    host.write("job.json", json!({"Job": job}).to_string());
    let put = ["var", "put", "nomad/jobs/cases", "user=ann", "pass=p\"<w", "with-dash=d"];
    // Nomad answers before it has made its key.
    eventually("the variable to be stored", || bowline(host, &put).status.success().then_some(()));
    host.sh("curl -sSf --noproxy '*' -X PUT -d @job.json http://127.0.0.1:4646/v1/jobs");
    eventually("the task's output", || {
        let allocations = host.sh("curl -sSf --noproxy '*' http://127.0.0.1:4646/v1/allocations");
        assert!(!allocations.contains(r#""ClientStatus":"failed""#), "{allocations}");
        fs::read_to_string(&out).ok()
    })
}

#[test]
fn templates_render_as_in_nomad() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let ours = seen_by_task(host, "ours");
        agent.end(Signal::TERM);

        let _nomad = start_nomad(host, "");
        let theirs = seen_by_task(host, "theirs");

        let different: Vec<_> = ours.lines().zip(theirs.lines()).filter(|(a, b)| a != b).collect();
        assert!(different.is_empty(), "ours, then Nomad's: {different:#?}");
        assert!(ours == theirs && ours.contains("sprig-math 12"), "{ours}");
    });
}
