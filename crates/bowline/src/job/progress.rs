//! Live, timed lines about what the scheduler does.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use api::view::{AllocationStub, Deployment, Evaluation};

use crate::client::{Client, Route};
use crate::show::{Style, placement, units};
use crate::terminal::{OutputError, bold, harmless, say};

/// The exit code when something cannot be placed.
pub(crate) const UNPLACED: u8 = 2;

/// Each thing that has been said, after what it was said of.
pub(super) type Told = BTreeSet<(String, String)>;

pub(crate) struct Progress<'a> {
    pub(crate) client: &'a Client,
    pub(crate) style: Style,
}

pub(crate) struct Outcome {
    pub(crate) code: ExitCode,
    /// Of the commit that asked for the evaluation.
    pub(crate) index: u64,
    /// The ids of the allocations that the evaluation made.
    pub(crate) created: BTreeSet<String>,
    /// How many more it could not place.
    pub(crate) unplaced: u64,
    /// What to follow next, unless it succeeded earlier or something is in its way.
    pub(crate) deployment: Option<Deployment>,
}

impl Progress<'_> {
    pub(crate) fn stage(&self, text: &str) -> Result<(), OutputError> {
        say(bold(&format!("==> {}: {text}", units::date(units::now()))))
    }

    /// Only the first line of `text` gets the time.
    pub(crate) fn step(&self, text: &str) -> Result<(), OutputError> {
        let lines: Vec<_> = text.lines().map(harmless).collect();
        say(format_args!("    {}: {}", units::date(units::now()), lines.join("\n    ")))
    }

    /// Such as `Allocation "b15feed8"`.
    pub(crate) fn allocation(&self, id: &str) -> String {
        format!("Allocation {:?}", self.style.id(id))
    }

    pub(crate) fn follow_evaluation(&self, id: &str) -> Result<Outcome> {
        let name = self.style.id(id);
        self.stage(&format!("Monitoring evaluation {name:?}"))?;
        let eval = self.client.evaluated(id)?;
        self.step(&format!("Evaluation triggered by job {:?}", eval.job_id))?;
        let mut deployment = None;
        if !eval.deployment_id.is_empty() {
            let name = self.style.id(&eval.deployment_id);
            self.step(&format!("Evaluation within deployment: {name:?}"))?;
            deployment = self.client.find(Route::new(&["deployment", &eval.deployment_id]))?;
        }
        let created = self.list_placements(&eval)?;
        self.step(&format!("Evaluation status changed: \"pending\" -> {:?}", eval.status))?;
        let finished = format!("Evaluation {name:?} finished with status {:?}", eval.status);
        let code = if eval.failed_groups.is_empty() {
            self.stage(&finished)?;
            if eval.status == "failed" {
                self.step(&eval.status_description)?;
            }
            u8::from(eval.status == "failed")
        } else {
            self.stage(&format!("{finished} but failed to place all allocations:"))?;
            self.explain_failures(&eval)?;
            UNPLACED
        };
        let failures = eval.failed_groups.values();
        let unplaced = failures.map(|why| u64::from(why.coalesced_failures) + 1).sum();
        let deployment = deployment.filter(|it: &Deployment| {
            code == 0 && (it.status != "successful" || it.modify_index >= eval.create_index)
        });
        Ok(Outcome { code: code.into(), index: eval.create_index, created, unplaced, deployment })
    }

    fn list_placements(&self, eval: &Evaluation) -> Result<BTreeSet<String>> {
        let route = Route::new(&["evaluation", &eval.id, "allocations"]);
        let mut created = BTreeSet::new();
        for alloc in self.client.get::<Vec<AllocationStub>>(route)? {
            let is_new = alloc.create_index >= eval.create_index;
            self.step(&format!(
                "{} {}: node {:?}, group {:?}",
                self.allocation(&alloc.id),
                if is_new { "created" } else { "modified" },
                self.style.id(&alloc.node_id),
                alloc.task_group
            ))?;
            created.extend(is_new.then_some(alloc.id));
        }
        Ok(created)
    }

    fn explain_failures(&self, eval: &Evaluation) -> Result<(), OutputError> {
        placement::failures(&eval.failed_groups)
            .iter()
            .try_for_each(|failure| self.step(failure))?;
        if eval.blocked_eval.is_empty() {
            return Ok(());
        }
        let blocked = self.style.id(&eval.blocked_eval);
        self.step(&format!(
            "Evaluation {blocked:?} waiting for additional capacity to place remainder"
        ))
    }
}
