# Every block and attribute. Nomad 1.11.3 prints everything.json for it.
job "everything" {
  region = "region"
  namespace = "namespace"
  id = "id"
  name = "name"
  type = "type"
  priority = 7
  all_at_once = true
  datacenters = ["datacenters"]
  node_pool = "node_pool"
  constraint {
    attribute = "attribute"
    value = "value"
    operator = "operator"
  }
  affinity {
    attribute = "attribute"
    value = "value"
    operator = "operator"
    weight = 17
  }
  group "group" {
    count = 18
    constraint {
      attribute = "attribute"
    }
    affinity {
      attribute = "attribute"
    }
    task "task" {
      driver = "driver"
      user = "user"
      lifecycle {
        hook = "hook"
        sidecar = true
      }
      config { key = "config" }
      constraint {
        attribute = "attribute"
      }
      affinity {
        attribute = "attribute"
      }
      env { key = "env" }
      service {
        name = "name"
        tags = ["tags"]
        canary_tags = ["canary_tags"]
        enable_tag_override = true
        port = "port"
        address_mode = "address_mode"
        address = "address"
        check {
          name = "name"
          type = "type"
          command = "command"
          args = ["args"]
          path = "path"
          protocol = "protocol"
          port = "port"
          expose = true
          address_mode = "address_mode"
          advertise = "advertise"
          interval = "44s"
          timeout = "45s"
          initial_status = "initial_status"
          notes = "notes"
          tls_server_name = "tls_server_name"
          tls_skip_verify = true
          header { key = ["header"] }
          method = "method"
          check_restart {
            limit = 51
            grace = "52s"
            ignore_warnings = true
          }
          grpc_service = "grpc_service"
          grpc_use_tls = true
          task = "task"
          success_before_passing = 57
          failures_before_critical = 58
          failures_before_warning = 59
          body = "body"
          on_update = "on_update"
        }
        check_restart {
          limit = 62
        }
        connect {
          native = true
          gateway {
            proxy {
              connect_timeout = "64s"
              envoy_gateway_bind_tagged_addresses = true
              envoy_gateway_bind_addresses "envoy_gateway_bind_addresses" {
                address = "address"
                port = 67
              }
              envoy_gateway_no_default_bind = true
              envoy_dns_discovery_type = "envoy_dns_discovery_type"
              config { key = "config" }
            }
            ingress {
              tls {
                enabled = true
                tls_min_version = "tls_min_version"
                tls_max_version = "tls_max_version"
                cipher_suites = ["cipher_suites"]
                sds {
                  cluster_name = "cluster_name"
                  cert_resource = "cert_resource"
                }
              }
              listener {
                port = 76
                protocol = "protocol"
                service {
                  name = "name"
                  hosts = ["hosts"]
                  tls {
                    enabled = true
                  }
                  request_headers {
                    add { key = "add" }
                    set { key = "set" }
                    remove = ["remove"]
                  }
                  response_headers {
                    add { key = "add" }
                  }
                  max_connections = 82
                  max_pending_requests = 83
                  max_concurrent_requests = 84
                }
              }
            }
            terminating {
              service {
                name = "name"
                ca_file = "ca_file"
                cert_file = "cert_file"
                key_file = "key_file"
                sni = "sni"
              }
            }
            mesh {
            }
          }
          sidecar_service {
            tags = ["tags"]
            port = "port"
            proxy {
              local_service_address = "local_service_address"
              local_service_port = 93
              expose {
                path {
                  path = "path"
                  protocol = "protocol"
                  local_path_port = 96
                  listener_port = "listener_port"
                }
              }
              upstreams {
                destination_name = "destination_name"
                destination_namespace = "destination_namespace"
                destination_peer = "destination_peer"
                destination_partition = "destination_partition"
                destination_type = "destination_type"
                local_bind_port = 3
                datacenter = "datacenter"
                local_bind_address = "local_bind_address"
                local_bind_socket_path = "local_bind_socket_path"
                local_bind_socket_mode = "local_bind_socket_mode"
                mesh_gateway {
                  mode = "mode"
                }
                config { key = "config" }
              }
              transparent_proxy {
                uid = "uid"
                outbound_port = 10
                exclude_inbound_ports = ["exclude_inbound_ports"]
                exclude_outbound_ports = [12]
                exclude_outbound_cidrs = ["exclude_outbound_cidrs"]
                exclude_uids = ["exclude_uids"]
                no_dns = true
              }
              config { key = "config" }
            }
            disable_default_tcp_check = true
            meta { key = "meta" }
          }
          sidecar_task {
            name = "name"
            driver = "driver"
            user = "user"
            config { key = "config" }
            env { key = "env" }
            resources { cpu = 1 }
            meta { key = "meta" }
            kill_timeout = "20s"
            logs {
              max_files = 21
              max_file_size = 22
              enabled = true
              disabled = true
            }
            shutdown_delay = "25s"
            kill_signal = "kill_signal"
            volume_mount {
              volume = "volume"
              destination = "destination"
              read_only = true
              propagation_mode = "propagation_mode"
              selinux_label = "selinux_label"
            }
            identity {
              name = "name"
              aud = ["aud"]
              change_mode = "change_mode"
              change_signal = "change_signal"
              env = true
              file = true
              filepath = "filepath"
              service_name = "service_name"
              ttl = "40s"
            }
          }
        }
        meta { key = "meta" }
        canary_meta { key = "canary_meta" }
        tagged_addresses { key = "tagged_addresses" }
        task = "task"
        on_update = "on_update"
        identity {
          name = "name"
        }
        weights {
          passing = 44
          warning = 45
        }
        provider = "provider"
        cluster = "cluster"
        kind = "kind"
      }
      resources {
        cpu = 49
        cores = 50
        memory = 51
        memory_max = 52
        disk = 53
        network {
          mode = "mode"
          device = "device"
          cidr = "cidr"
          ip = "ip"
          dns {
            servers = ["servers"]
            searches = ["searches"]
            options = ["options"]
          }
          port "port" {
            static = 61
            to = 62
            host_network = "host_network"
            ignore_collision = true
          }
          hostname = "hostname"
          mbits = 66
          cni {
            args = { key = "args" }
          }
        }
        device "device" {
          count = 67
          constraint {
            attribute = "attribute"
          }
          affinity {
            attribute = "attribute"
          }
        }
        numa {
          affinity = "affinity"
          devices = ["devices"]
        }
        secrets = 72
        iops = 73
      }
      restart {
        interval = "74s"
        attempts = 75
        delay = "76s"
        mode = "mode"
        render_templates = true
      }
      meta { key = "meta" }
      kill_timeout = "79s"
      logs {
        max_files = 80
      }
      artifact {
        source = "source"
        options { key = "options" }
        headers { key = "headers" }
        mode = "mode"
        insecure = true
        destination = "destination"
        chown = true
      }
      vault {
        policies = ["policies"]
        role = "role"
        namespace = "namespace"
        cluster = "cluster"
        env = true
        disable_file = true
        change_mode = "change_mode"
        change_signal = "change_signal"
        allow_token_expiration = true
      }
      consul {
        namespace = "namespace"
        cluster = "cluster"
        partition = "partition"
      }
      template {
        source = "source"
        destination = "destination"
        data = "data"
        change_mode = "change_mode"
        change_script {
          command = "command"
          args = ["args"]
          timeout = "4s"
          fail_on_error = true
        }
        change_signal = "change_signal"
        once = true
        splay = "8s"
        perms = "perms"
        uid = 10
        gid = 11
        left_delimiter = "left_delimiter"
        right_delimiter = "right_delimiter"
        env = true
        vault_grace = "15s"
        wait {
          min = "16s"
          max = "17s"
        }
        error_on_missing_key = true
      }
      dispatch_payload {
        file = "file"
      }
      volume_mount {
        volume = "volume"
      }
      csi_plugin {
        id = "id"
        type = "type"
        mount_dir = "mount_dir"
        stage_publish_base_dir = "stage_publish_base_dir"
        health_timeout = "25s"
      }
      leader = true
      shutdown_delay = "27s"
      kill_signal = "kill_signal"
      kind = "kind"
      scaling "cpu" {
        min = 30
        max = 31
        policy { key = "policy" }
        enabled = true
      }
      secret "secret" {
        provider = "provider"
        path = "path"
        config { key = "config" }
        env { key = "env" }
      }
      identity {
        name = "name"
      }
      action "action" {
        command = "command"
        args = ["args"]
      }
      schedule {
        cron {
          start = "start"
          end = "end"
          timezone = "timezone"
        }
      }
    }
    spread {
      attribute = "attribute"
      weight = 42
      target "target" {
        percent = 43
      }
    }
    volume "volume" {
      type = "type"
      source = "source"
      read_only = true
      sticky = true
      access_mode = "access_mode"
      attachment_mode = "attachment_mode"
      mount_options {
        fs_type = "fs_type"
        mount_flags = ["mount_flags"]
      }
      per_alloc = true
    }
    restart {
      interval = "53s"
    }
    disconnect {
      lost_after = "54s"
      stop_on_client_after = "55s"
      replace = true
      reconcile = "reconcile"
    }
    reschedule {
      attempts = 58
      interval = "59s"
      delay = "60s"
      delay_function = "delay_function"
      max_delay = "62s"
      unlimited = true
    }
    ephemeral_disk {
      sticky = true
      migrate = true
      size = 66
    }
    update {
      stagger = "67s"
      max_parallel = 68
      health_check = "health_check"
      min_healthy_time = "70s"
      healthy_deadline = "71s"
      progress_deadline = "72s"
      canary = 73
      auto_revert = true
      auto_promote = true
    }
    migrate {
      max_parallel = 76
      health_check = "health_check"
      min_healthy_time = "78s"
      healthy_deadline = "79s"
    }
    network {
      mode = "mode"
    }
    meta { key = "meta" }
    service {
      name = "name"
    }
    shutdown_delay = "82s"
    stop_after_client_disconnect = "83s"
    max_client_disconnect = "84s"
    scaling {
      min = 85
      max = 86
    }
    consul {
      namespace = "namespace"
    }
    prevent_reschedule_on_lost = true
  }
  update {
    stagger = "89s"
  }
  multiregion {
    strategy {
      max_parallel = 90
      on_failure = "on_failure"
    }
    region "region" {
      count = 92
      datacenters = ["datacenters"]
      node_pool = "node_pool"
      meta { key = "meta" }
    }
  }
  spread {
    attribute = "attribute"
  }
  periodic {
    enabled = true
    cron = "cron"
    crons = ["crons"]
    prohibit_overlap = true
    time_zone = "time_zone"
  }
  parameterized {
    payload = "payload"
    meta_required = ["meta_required"]
    meta_optional = ["meta_optional"]
  }
  reschedule {
    attempts = 4
  }
  migrate {
    max_parallel = 5
  }
  meta { key = "meta" }
  ui {
    description = "description"
    link {
      label = "label"
      url = "url"
    }
  }
}
