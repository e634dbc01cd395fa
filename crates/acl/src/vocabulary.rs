//! The words of each kind of rule, and what they grant.

use std::fmt;

use crate::Capability::{self, *};
use crate::{Level, PoolCapability, VariableCapability};

type Words<C> = &'static [(&'static str, &'static [C])];

/// `deny` is a word of every list that is not empty.
pub(crate) struct Vocabulary<C: 'static> {
    /// For `policy`.
    pub policies: Words<C>,
    /// For `capabilities`. A word names the first that it grants.
    pub capabilities: Words<C>,
    /// Nomad's capabilities for things that Bowline does not have.
    pub lacking: &'static str,
}

const SUBMITTING: &[Capability] = &[
    SubmitJob,
    ParseJob,
    RegisterJob,
    PlanJob,
    RevertJob,
    StableJob,
    EvaluateJob,
    DeregisterJob,
    PurgeJob,
    ForcePeriodicJob,
    ScaleJob,
    FailDeployment,
    PauseDeployment,
    PromoteDeployment,
    SetAllocHealth,
    DeleteServiceRegistration,
];

pub(crate) const NAMESPACE: Vocabulary<Capability> = Vocabulary {
    policies: &[
        ("read", &[ListJobs, ParseJob, ReadJob, ReadJobScaling]),
        // A word grants what all of its lines do.
        ("write", SUBMITTING),
        ("write", &[ListJobs, ReadJob, ReadJobScaling, DispatchJob]),
        ("write", &[ReadLogs, ReadFs, AllocExec, AllocLifecycle]),
        ("scale", &[ReadJob, ReadJobScaling, ScaleJob]),
    ],
    capabilities: &[
        ("list-jobs", &[ListJobs]),
        ("parse-job", &[ParseJob]),
        ("read-job", &[ReadJob, ReadJobScaling]),
        ("submit-job", SUBMITTING),
        ("register-job", &[RegisterJob]),
        ("plan-job", &[PlanJob]),
        ("revert-job", &[RevertJob]),
        ("stable-job", &[StableJob]),
        ("evaluate-job", &[EvaluateJob]),
        ("deregister-job", &[DeregisterJob]),
        ("purge-job", &[PurgeJob, DeregisterJob]),
        ("dispatch-job", &[DispatchJob, ForcePeriodicJob]),
        ("force-periodic-job", &[ForcePeriodicJob]),
        ("read-job-scaling", &[ReadJobScaling]),
        ("scale-job", &[ScaleJob]),
        ("fail-deployment", &[FailDeployment]),
        ("pause-deployment", &[PauseDeployment]),
        ("promote-deployment", &[PromoteDeployment]),
        ("set-alloc-health-deployment", &[SetAllocHealth]),
        ("delete-service-registration", &[DeleteServiceRegistration]),
        ("read-logs", &[ReadLogs]),
        ("read-fs", &[ReadFs, ReadLogs]),
        ("alloc-exec", &[AllocExec]),
        ("alloc-node-exec", &[AllocNodeExec]),
        ("alloc-lifecycle", &[AllocLifecycle]),
    ],
    lacking: "csi-register-plugin csi-write-volume csi-read-volume csi-list-volume csi-mount-volume
        host-volume-create host-volume-register host-volume-read host-volume-write
        host-volume-delete list-scaling-policies read-scaling-policy sentinel-override
        submit-recommendation tag-job-version unblock-deployment cancel-deployment gc-allocation
        pause-allocation",
};

pub(crate) const VARIABLE: Vocabulary<VariableCapability> = {
    use VariableCapability::{Destroy, List, Read, Write};
    Vocabulary {
        policies: &[],
        capabilities: &[
            ("list", &[List]),
            ("read", &[Read, List]),
            ("write", &[Write]),
            ("destroy", &[Destroy]),
        ],
        lacking: "",
    }
};

pub(crate) const NODE_POOL: Vocabulary<PoolCapability> = {
    use PoolCapability::{Delete, Read, Write};
    Vocabulary {
        policies: &[("read", &[Read]), ("write", &[Read, Write, Delete])],
        capabilities: &[("read", &[Read]), ("write", &[Write]), ("delete", &[Delete])],
        lacking: "",
    }
};

const READ: &[Level] = &[Level::Read];
const WRITE: &[Level] = &[Level::Write, Level::Read];

pub(crate) const LEVEL: Vocabulary<Level> =
    Vocabulary { policies: &[("read", READ), ("write", WRITE)], capabilities: &[], lacking: "" };

pub(crate) const HOST_VOLUME: Vocabulary<Level> =
    Vocabulary { capabilities: &[("mount-readonly", READ), ("mount-readwrite", WRITE)], ..LEVEL };

/// Consul's words.
pub(crate) const KEY: Vocabulary<Level> =
    Vocabulary { policies: &[("read", READ), ("list", READ), ("write", WRITE)], ..LEVEL };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operating {
    Level(Level),
    SaveSnapshot,
}

/// A snapshot holds every secret, so no `policy` grants it.
pub(crate) const OPERATOR: Vocabulary<Operating> = Vocabulary {
    policies: &[
        ("read", &[Operating::Level(Level::Read)]),
        ("write", &[Operating::Level(Level::Write), Operating::Level(Level::Read)]),
    ],
    capabilities: &[("snapshot-save", &[Operating::SaveSnapshot])],
    lacking: "license-read keyring-read keyring-rotate keyring-delete",
};

macro_rules! display_by_word {
    ($($type:ty: $words:expr),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let found = $words.iter().find(|(_, granted)| granted.first() == Some(self));
                f.write_str(found.ok_or(fmt::Error)?.0)
            }
        }
    )*};
}

display_by_word!(
    Capability: NAMESPACE.capabilities,
    VariableCapability: VARIABLE.capabilities,
    PoolCapability: NODE_POOL.capabilities,
    Level: LEVEL.policies
);
