# What only a batch job can have.
job "batch" {
  type = "batch"

  periodic { crons = ["0 0 1 1 *"] }
  parameterized {
    meta_required = ["customer"]
    meta_optional = ["format"]
  }

  group "work" {
    task "work" {
      driver = "exec"
      config { command = "work" }
      dispatch_payload { file = "input" }
    }
  }
}
