//! What a route asks of its caller's token, when access control is on.

use acl::{Capability, Level, PoolCapability, VariableCapability};

/// A management token passes every rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Nothing: the answer tells nothing of the cluster's work.
    Open,
    /// Any valid token, or the anonymous policy. The handler leaves out what the caller may not see.
    Filtered,
    Management,
    Agent(Level),
    Node(Level),
    Operator(Level),
    /// In the namespace that the `namespace` parameter names. For `*`, in any, and then
    /// `Query::covers` passes only those where the caller has it.
    Namespace(Capability),
    /// In the namespace of the job `{id}`.
    Job(Capability),
    /// In the namespace of the allocation `{id}`.
    Allocation(Capability),
    /// In the namespace of the evaluation `{id}`.
    Evaluation(Capability),
    /// In the namespace of the deployment `{id}`.
    Deployment(Capability),
    /// In some namespace. The handler then asks for it in that of the job in the request.
    Submission(Capability),
    /// To run a command in the allocation that `{id}` or the parameter `allocID` names.
    Exec,
    /// On the node pool `{name}`, or else on the one in the request.
    NodePool(PoolCapability),
    /// On the variable `{path}`.
    Variable(VariableCapability),
    /// On the key `{key}`.
    Key(VariableCapability),
    /// To read the services that Consul's routes show.
    Catalog,
}
