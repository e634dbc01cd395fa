# Work that ends: sudo bowline up -var limit=50 examples/batch.nomad.hcl
variable "limit" {
  type    = number
  default = 30
}

job "primes" {
  type = "batch"

  group "search" {
    task "factor" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "seq 2 ${var.limit} | factor | grep -v ' .* ' | cut -d: -f1"]
      }

      resources {
        memory = 32
      }
    }
  }
}
