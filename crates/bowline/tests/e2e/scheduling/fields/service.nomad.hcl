# With batch.nomad.hcl and mesh.nomad.hcl, this uses every block that is not refused. No node is in its datacenter.
job "service" {
  datacenters = ["east"]
  meta { a = "job" }

  constraint {
    attribute = "${meta.rack}"
    value     = "a"
  }
  affinity {
    attribute = "${meta.disk}"
    value     = "ssd"
  }
  spread {
    attribute = "${meta.rack}"
    target "a" { percent = 40 }
  }
  update { canary = 1 }
  reschedule {
    attempts  = 2
    interval  = "1h"
    unlimited = false
  }

  group "bridged" {
    count = 2
    meta { b = "group" }

    constraint {
      attribute = "${meta.rack}"
      value     = "a"
    }
    affinity {
      attribute = "${meta.disk}"
      value     = "ssd"
    }
    spread {
      attribute = "${meta.rack}"
      target "a" { percent = 40 }
    }
    update { canary = 2 }
    reschedule { attempts = 3 }
    restart { attempts = 3 }
    ephemeral_disk { size = 500 }

    volume "data" { source = "data" }
    volume "spare" { source = "spare" }

    network {
      mode     = "bridge"
      hostname = "web"
      port "www" {
        static = 80
        to     = 8080
      }
      port "admin" { to = 9090 }
      dns {
        servers  = ["192.0.2.53"]
        searches = ["a.test"]
        options  = ["rotate"]
      }
      cni {
        args = { ZONE = "a" }
      }
    }

    service {
      name = "front"
      port = "8080"
      check_restart { limit = 2 }
      check {
        name     = "page"
        type     = "http"
        protocol = "https"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
      check {
        name     = "rpc"
        type     = "grpc"
        interval = "5s"
        timeout  = "2s"
      }
      check {
        name     = "run"
        type     = "script"
        task     = "main"
        command  = "true"
        interval = "5s"
        timeout  = "2s"
      }
    }
    service {
      name = "plain"
      check {
        type     = "tcp"
        port     = "8080"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "main" {
      driver = "exec"
      user   = "www"
      config {
        command = "serve"
        args    = ["-v"]
      }
      env { A = "1" }
      meta { c = "task" }

      constraint {
        attribute = "${meta.rack}"
        value     = "a"
      }
      affinity {
        attribute = "${meta.disk}"
        value     = "ssd"
      }
      resources {
        cpu        = 200
        memory     = 200
        memory_max = 400
      }
      restart { attempts = 4 }
      logs { max_files = 3 }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      artifact { source = "https://files.test/a" }
      action "flush" { command = "flush" }

      template {
        data          = "a"
        destination   = "local/a"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        wait {
          min = "1s"
          max = "9s"
        }
      }
      template {
        source      = "local/b.tpl"
        destination = "local/b"
        change_mode = "script"
        change_script { command = "reload" }
      }
      template {
        data        = "C=1"
        destination = "local/c"
      }

      service {
        name = "own"
        port = "8080"
        check_restart { limit = 2 }
        check {
          name     = "page"
          type     = "http"
          protocol = "https"
          path     = "/"
          interval = "5s"
          timeout  = "2s"
        }
        check {
          name     = "rpc"
          type     = "grpc"
          interval = "5s"
          timeout  = "2s"
        }
        check {
          name     = "run"
          type     = "script"
          command  = "true"
          interval = "5s"
          timeout  = "2s"
        }
      }
      service {
        name = "own-plain"
        check {
          type     = "tcp"
          port     = "8080"
          interval = "5s"
          timeout  = "2s"
        }
      }
    }

    task "aide" {
      driver = "raw_exec"
      config { command = "prepare" }
      lifecycle { hook = "prestart" }
      resources { cores = 1 }
    }
  }

  group "hosted" {
    network {
      port "www" { static = 81 }
    }

    task "box" {
      driver = "docker"
      resources {
        network {
          port "old" {}
          port "older" { static = 82 }
        }
      }
      config {
        image = "web"
        auth { username = "me" }
        logging { type = "syslog" }
        healthchecks { disable = false }
        devices = [{ host_path = "/dev/a" }]
        mount {
          type   = "bind"
          source = "local"
          target = "/a"
        }
        mount {
          type   = "volume"
          source = "b"
          target = "/b"
        }
        mount {
          type   = "tmpfs"
          target = "/c"
        }
      }
    }
  }
}
