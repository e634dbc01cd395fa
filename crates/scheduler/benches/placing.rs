//! How fast allocations with dynamic ports are placed on simulated nodes, on one core.
//!
//! Every plan must place all that was asked for and pass the checker. Fails if a target is missed.
#![allow(clippy::unwrap_used)]

#[path = "../tests/scheduling/build/plain.rs"]
mod build;

use std::process::ExitCode;
use std::time::Duration;

use model::{Capacity, EvalId, Job, JobVersion, Timestamp};
use rustix::time::{ClockId, clock_gettime};
use scheduler::{Availability, Cluster, Input, Step, check, schedule};

const NODES: u16 = 5_000;
const ALLOCATIONS: u32 = 100_000;
const LEAST_PER_SECOND: f64 = 20_000.0;
/// For ten times the allocations.
const MOST_GROWTH: f64 = 12.0;
const ROUNDS: u64 = 9;

/// Makes jobs that ask for this many allocations together.
type Workload = fn(u32) -> Vec<Job>;

fn main() -> ExitCode {
    let workloads: [(&str, Workload); 3] = [
        ("one job", |total| vec![job(0, total)]),
        ("jobs of 100", |total| (0..total / 100).map(|number| job(number, 100)).collect()),
        ("spread and affinity", |total| vec![choosy(job(0, total))]),
    ];
    let cluster = cluster();
    let mut outcome = ExitCode::SUCCESS;
    println!("{NODES} nodes; two dynamic ports for each allocation; medians of {ROUNDS} rounds");
    println!(
        "{:20} {:>9} {:>9} {:>11} {:>7}",
        "",
        ALLOCATIONS / 10,
        ALLOCATIONS,
        "per second",
        "growth"
    );
    for (name, workload) in workloads {
        let rounds: Vec<_> =
            (0..ROUNDS).map(|round| time_both(&cluster, workload, round)).collect();
        let few = median(rounds.iter().map(|(few, _)| *few));
        let many = median(rounds.iter().map(|(_, many)| *many));
        let growth = median(rounds.iter().map(|(few, many)| many / few));
        let rate = f64::from(ALLOCATIONS) / many;
        println!("{name:20} {few:8.3}s {many:8.3}s {rate:11.0} {growth:6.1}x");
        if rate < LEAST_PER_SECOND || growth > MOST_GROWTH {
            println!("MISSED: {LEAST_PER_SECOND} a second, and growth of at most {MOST_GROWTH}x");
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}

/// Seconds for a tenth of the allocations, and for all. A shared machine's speed drifts, so ten
/// small runs stand around the large one, and both figures cover the same stretch of time.
fn time_both(cluster: &Cluster, workload: Workload, round: u64) -> (f64, f64) {
    let time = |total| place(cluster.clone(), workload(total), round).as_secs_f64();
    let five_small = || (0..5).map(|_| time(ALLOCATIONS / 10)).sum::<f64>();
    let (before, many, after) = (five_small(), time(ALLOCATIONS), five_small());
    ((before + after) / 10.0, many)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Each node has room for 25, so the cluster ends up four fifths full.
fn cluster() -> Cluster {
    let mut cluster = Cluster::default();
    for number in 0..NODES {
        let mut node = build::in_rack(number, &format!("r{}", number % 50));
        node.class = if number % 3 == 0 { "fast" } else { "slow" }.into();
        node.total = Capacity { cpu_mhz: 2500, memory_mb: 2500, disk_mb: 2500 };
        cluster.set_node(node, Availability::OPEN);
    }
    cluster
}

fn job(number: u32, count: u32) -> Job {
    let ports = ["http", "metrics"].map(|label| (label, build::dynamic("default")));
    build::job(&format!("job{number}"), [build::with_ports(build::group("app", count), &ports)])
}

fn choosy(mut job: Job) -> Job {
    job.preferences.spreads = vec![build::spread("${meta.rack}", &[])];
    job.preferences.affinities = vec![build::affinity("${node.class}", "fast", 50)];
    job
}

/// The scheduler never waits, and this leaves out the turns of other programs.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The time spent in the scheduler.
fn place(mut cluster: Cluster, jobs: Vec<Job>, round: u64) -> Duration {
    let mut spent = Duration::ZERO;
    for (index, job) in (1..).zip(jobs) {
        let version = JobVersion { job, number: 0, index, submitted: Timestamp::UNIX_EPOCH };
        let input = Input {
            job: &version,
            versions: &Default::default(),
            deployment: None,
            allocations: &[],
            cluster: &cluster,
            eval_id: EvalId::from_bits(index.into()),
            now: Timestamp::UNIX_EPOCH,
            seed: (round << 32) + index,
        };
        let start = processor_time();
        let plan = schedule(&input);
        spent += processor_time() - start;

        assert_eq!(check(&input, &plan), Ok(()));
        let mut placed = 0;
        for step in &plan.steps {
            if let Step::Place { allocation, .. } = step {
                assert_eq!(allocation.grant.ports.len(), 2);
                cluster.add(allocation);
                placed += 1;
            }
        }
        assert_eq!(placed, version.job.groups[0].count);
    }
    spent
}
