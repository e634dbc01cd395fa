//! Requests that carry a job, and their answers.
//!
//! A request keeps its job as raw JSON, for [`crate::job::from_json`] to read strictly.

use model::Index;
use serde_json::Value;

use super::JobSubmission;

super::views! {
    /// `PUT /v1/jobs` and `PUT /v1/job/:id`.
    struct RegisterRequest {
        job: Value,
        submission: Option<JobSubmission>,
        /// Register only if the job's present `JobModifyIndex` is `job_modify_index`, where 0 means
        /// that there is no such job.
        enforce_index: bool,
        job_modify_index: Index,
        policy_override: bool,
        preserve_counts: bool,
        preserve_resources: bool,
        eval_priority: i64,
    }

    struct RegisterResponse {
        eval_id as "EvalID": String,
        eval_create_index: Index,
        job_modify_index: Index,
        /// One a line.
        warnings: String,
        index: Index,
    }

    /// `DELETE /v1/job/:id`.
    struct DeregisterResponse {
        eval_id as "EvalID": String,
        eval_create_index: Index,
        job_modify_index: Index,
        index: Index,
    }

    /// `PUT /v1/job/:id/dispatch`.
    struct DispatchRequest {
        job_id as "JobID": String,
        /// In base64.
        payload: String,
        meta: std::collections::BTreeMap<String, String>,
        id_prefix_template: String,
        /// 0 leaves the parent's.
        priority: u8,
    }

    /// Also answers `PUT /v1/job/:id/periodic/force`.
    struct DispatchResponse {
        dispatched_job_id as "DispatchedJobID": String,
        /// Empty if there is nothing to place.
        eval_id as "EvalID": String,
        eval_create_index: Index,
        job_create_index: Index,
        index: Index,
    }

    /// `PUT /v1/job/:id/evaluate`, which answers as registering does.
    struct EvaluateRequest {
        job_id as "JobID": String,
        eval_options: EvalOptions,
    }

    struct EvalOptions {
        force_reschedule: bool,
    }

    /// `PUT /v1/validate/job`.
    struct ValidateRequest {
        job: Value,
    }

    struct ValidateResponse {
        driver_config_validated: bool,
        validation_errors: Vec<String>,
        /// The same errors, one a line.
        error: String,
        /// One a line.
        warnings: String,
    }

    /// `PUT /v1/jobs/parse`, which answers with the job.
    struct ParseRequest {
        job_hcl as "JobHCL": String,
        /// The text of a variables file.
        variables: String,
        /// Whether to fill in defaults.
        canonicalize: bool,
    }
}

impl ValidateResponse {
    pub fn new(errors: Vec<String>, warnings: &[String]) -> Self {
        Self {
            driver_config_validated: true,
            error: errors.join("\n"),
            validation_errors: errors,
            warnings: warnings.join("\n"),
        }
    }
}
