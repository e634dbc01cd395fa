//! The things that a policy can permit.

/// In a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    ListJobs,
    ParseJob,
    ReadJob,
    SubmitJob,
    RegisterJob,
    PlanJob,
    RevertJob,
    StableJob,
    EvaluateJob,
    DeregisterJob,
    PurgeJob,
    DispatchJob,
    ForcePeriodicJob,
    ReadJobScaling,
    ScaleJob,
    FailDeployment,
    PauseDeployment,
    PromoteDeployment,
    SetAllocHealth,
    DeleteServiceRegistration,
    ReadLogs,
    ReadFs,
    AllocExec,
    AllocNodeExec,
    AllocLifecycle,
}

/// Of nodes, agents, the operator's routes, host volumes and keys. To write is also to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolCapability {
    Read,
    Write,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VariableCapability {
    List,
    Read,
    Write,
    Destroy,
}
