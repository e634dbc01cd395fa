//! The same edits on Bowline and on the real Nomad: what each plans, and what each then does.

use api::view::{AllocationStub, PlanResponse};
use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::{isolated, wait_until};

use crate::harness::story::{WAITS, client, network, with_task};
use crate::harness::{AT_ONCE, Agent, call, shell_job, start_nomad};

const PUBLIC: &str = "host_network \"public\" { cidr = \"198.51.100.10/32\" }";
/// The script of work that is complete before it is edited.
const DONE: &str = "exit 0";

struct Scenario {
    id: &'static str,
    files: [String; 2],
    ours: &'static str,
    nomads: &'static str,
}

impl Scenario {
    /// Each of these is among the deliberate differences in `docs/compatibility.md`.
    fn but_on_nomad(self, nomads: &'static str) -> Self {
        Self { nomads, ..self }
    }
}

fn edit(id: &'static str, before: &str, after: &str, ours: &'static str) -> Scenario {
    let files = [before, after].map(|file| file.replacen("ID", id, 1));
    Scenario { id, files, ours, nomads: ours }
}

fn job(kind: &str, count: u32, group: &str, script: &str) -> String {
    let group = format!("count = {count}\nephemeral_disk {{ size = 101 }}\n{group}");
    let job = with_task(&shell_job("ID", &group, script), "logs { disabled = true }");
    let job = job.replacen('{', &format!("{{\ntype = {kind:?}"), 1);
    if kind.ends_with("batch") { job.replace(AT_ONCE, "") } else { job }
}

fn scenarios() -> Vec<Scenario> {
    let service = |count, group: &str| job("service", count, group, WAITS);
    let env = |job: &str| with_task(job, "env { WORD = \"new\" }");
    let update = |body| format!("update {{\nhealth_check = \"manual\"\n{body}\n}}");
    let rolled = |count, most| env(&service(count, &update(format!("max_parallel = {most}"))));
    let tried = |count, n| env(&service(count, &update(format!("max_parallel = 1\ncanary = {n}"))));
    let port = |body: &str| service(1, &network("host", &format!("port \"www\" {{ {body} }}")));
    let kernel = |block: &str, name: &str| {
        service(
            1,
            &format!("{block} {{\nattribute = \"${{attr.kernel.name}}\"\nvalue = {name:?}\n}}"),
        )
    };
    let in_job = |text: &str| service(1, "").replacen('{', &format!("{{\n{text}"), 1);
    let [one, two, three] = &[1, 2, 3].map(|count| service(count, ""));
    let (busy, done) = (&job("batch", 1, "", WAITS), &job("batch", 2, "", DONE));
    let (system, sysbatch) = (&job("system", 1, "", WAITS), &job("sysbatch", 1, "", DONE));
    vec![
        edit("unchanged", one, one, "nothing"),
        edit("env", two, &env(two), "2 destructive"),
        edit("memory", one, &one.replace("64", "96"), "1 destructive"),
        edit("meta", one, &in_job("meta { a = \"b\" }"), "1 destructive"),
        edit("static", &port("static = 81"), &port("static = 82"), "1 destructive"),
        edit("host-network", &port(""), &port("host_network = \"public\""), "1 destructive"),
        edit("kill-signal", one, &one.replace("SIGTERM", "SIGHUP"), "1 in-place"),
        edit("restart", one, &service(1, "restart { attempts = 5 }"), "1 in-place"),
        edit("priority", one, &in_job("priority = 60"), "1 in-place"),
        edit("affinity", one, &kernel("affinity", "plan9"), "1 in-place"),
        edit("constraint-met", one, &kernel("constraint", "linux"), "1 in-place"),
        edit("constraint-unmet", one, &kernel("constraint", "plan9"), "1 destructive; did nothing"),
        edit("up", one, three, "2 create, 1 in-place"),
        edit("down", three, one, "1 in-place, 2 stop"),
        edit("zero", one, &service(0, ""), "1 stop"),
        edit("group-renamed", one, &one.replace("\"g\"", "\"h\""), "1 create, 1 stop"),
        edit("rolling", three, &rolled(3, 2), "2 destructive"),
        edit("rolling-up", two, &rolled(3, 2), "1 create, 1 destructive"),
        edit("rolling-down", three, &rolled(2, 1), "1 destructive, 1 stop"),
        edit("canary", two, &tried(2, 1), "1 create"),
        edit("blue-green", two, &tried(2, 2), "2 create"),
        edit("canary-up", one, &tried(2, 1), "1 create"),
        edit("canary-down", two, &tried(1, 1), "1 create, 1 stop"),
        edit("batch-running", busy, &env(busy), "1 destructive"),
        edit("batch-unchanged", done, done, "nothing"),
        edit("batch-done", done, &env(done), "2 create"),
        edit("system-unchanged", system, system, "nothing").but_on_nomad("1 create; did nothing"),
        edit("system-env", system, &env(system), "1 destructive")
            .but_on_nomad("1 create, 1 destructive; did 1 destructive"),
        edit("sysbatch-done", sysbatch, &env(sysbatch), "1 create").but_on_nomad("1 destructive"),
        edit("name", one, &in_job("name = \"new\""), "1 destructive").but_on_nomad("1 in-place"),
        edit("many-canaries", two, &tried(2, 3), "3 create").but_on_nomad("5 create; did 2 create"),
    ]
}

fn describe(counts: [usize; 4]) -> String {
    let named = counts.into_iter().zip(["create", "in-place", "destructive", "stop"]);
    let words: Vec<_> = named.filter(|(n, _)| *n > 0).map(|(n, of)| format!("{n} {of}")).collect();
    if words.is_empty() { "nothing".to_owned() } else { words.join(", ") }
}

fn get(path: &str) -> Value {
    call("GET", path, &Value::Null).json()
}

fn parse(file: &str) -> Value {
    json!({"Job": call("PUT", "/v1/jobs/parse", &json!({"JobHCL": file})).json()})
}

fn register(request: &Value) {
    let answer = call("PUT", "/v1/jobs", request).json();
    let route = format!("/v1/evaluation/{}", answer["EvalID"].as_str().expect("an id"));
    wait_until("the evaluation", || get(&route)["Status"] != "pending");
}

fn allocs(job: &str) -> Vec<AllocationStub> {
    serde_json::from_value(get(&format!("/v1/job/{job}/allocations"))).expect("allocations")
}

fn planned(job: &str, request: &Value) -> String {
    let answer = call("PUT", &format!("/v1/job/{job}/plan"), request).json();
    let plan: PlanResponse = serde_json::from_value(answer).expect("a plan");
    let groups = plan.annotations.by_group.into_values();
    let counts: Vec<_> = groups
        .map(|it| [it.place + it.canary, it.in_place_update, it.destructive_update, it.stop])
        .collect();
    describe([0, 1, 2, 3].map(|kind| counts.iter().map(|group| group[kind] as usize).sum()))
}

fn done(job: &str, request: &Value) -> String {
    let before = allocs(job);
    register(request);
    let (old, new): (Vec<_>, Vec<_>) =
        allocs(job).into_iter().partition(|it| before.iter().any(|was| was.id == it.id));
    let (kept, stopped): (Vec<_>, Vec<_>) = old.iter().partition(|it| it.desired_status == "run");
    let updated = kept.iter().filter(|it| it.job_version > 0).count();
    let replaced = stopped.iter().filter(|old| new.iter().any(|it| it.name == old.name)).count();
    describe([new.len() - replaced, updated, replaced, stopped.len() - replaced])
}

/// Plays every scenario on the agent that is listening, and tells of those that went otherwise.
fn play(agent: &str, expected: fn(&Scenario) -> &'static str) -> Vec<String> {
    let scenarios = scenarios();
    scenarios.iter().for_each(|it| register(&parse(&it.files[0])));
    let outcome = |scenario: &Scenario| {
        let Scenario { id, files: [before, after], .. } = scenario;
        let status = if before.contains(DONE) { "complete" } else { "running" };
        wait_until(&format!("{id} to be {status}"), || {
            allocs(id).iter().all(|it| it.client_status == status)
        });
        let request = parse(after);
        let (planned, done) = (planned(id, &request), done(id, &request));
        let found = if planned == done { planned } else { format!("{planned}; did {done}") };
        (found != expected(scenario)).then(|| format!("{id}, on {agent}: {found}"))
    };
    scenarios.iter().filter_map(outcome).collect()
}

#[test]
fn edits_create_update_replace_and_stop_as_many_as_on_nomad() {
    isolated(|host| {
        let mut agent = Agent::start(host, &client(PUBLIC));
        let mut surprises = play("Bowline", |it| it.ours);
        agent.end(Signal::TERM);
        let nomad = start_nomad(host, PUBLIC);
        surprises.extend(play("Nomad", |it| it.nomads));
        drop((agent, nomad));
        assert!(surprises.is_empty(), "{surprises:#?}");
    });
}
