//! Requests to restart, signal or stop what runs.

use model::Index;

super::views! {
    /// `PUT /v1/client/allocation/:id/restart`. With neither field, every running task.
    struct RestartRequest {
        task_name: String,
        /// Also those that have finished.
        all_tasks: bool,
    }

    /// `PUT /v1/client/allocation/:id/signal`.
    struct SignalRequest {
        /// Empty for every running task.
        task: String,
        /// Empty for `SIGKILL`.
        signal: String,
    }

    /// `PUT /v1/allocation/:id/stop`.
    struct StopResponse {
        eval_id as "EvalID": String,
        index: Index,
    }
}
