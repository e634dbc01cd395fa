job "mesh" {
  datacenters = ["east"]

  group "g" {
    network {
      mode = "bridge"
      port "own" {}
      port "status" {}
    }

    service {
      name = "api"
      port = "9001"
      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "db"
              local_bind_port  = 5432
            }
            expose {
              path {
                path          = "/status"
                listener_port = "status"
              }
            }
          }
        }
        sidecar_task {
          resources { memory = 64 }
          logs { max_files = 3 }
        }
      }
    }

    task "t" {
      driver = "exec"
      config { command = "serve" }
    }
  }
}
