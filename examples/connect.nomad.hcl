# Two services that talk over mutual TLS: sudo bowline up examples/connect.nomad.hcl
# Then: curl http://127.0.0.1:9002
job "counter" {
  group "api" {
    # No port is published. The only way in is through the sidecar.
    network {
      mode = "bridge"
    }

    service {
      name = "count-api"
      port = "9001"

      connect {
        sidecar_service {}
      }
    }

    task "api" {
      driver = "exec"

      config {
        command = "perl"
        args = ["-MIO::Socket::INET", "-e", <<-PERL
          $SIG{INT} = $SIG{TERM} = sub { exit };
          $SIG{PIPE} = "IGNORE";
          my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:9001", Listen => 64, ReuseAddr => 1) or die $!;
          my $count = 0;
          while (my $client = $server->accept) {
            1 while <$client> =~ /\S/;
            print $client "HTTP/1.0 200 OK\r\n\r\n", ++$count;
            close $client;
          }
        PERL
        ]
      }

      resources {
        memory = 64
      }
    }
  }

  group "dashboard" {
    network {
      mode = "bridge"

      port "http" {
        static = 9002
        to     = 9002
      }
    }

    service {
      name = "count-dashboard"
      port = "http"

      connect {
        sidecar_service {
          proxy {
            # Inside this group, port 8080 of localhost leads to count-api.
            upstreams {
              destination_name = "count-api"
              local_bind_port  = 8080
            }
          }
        }
      }
    }

    task "dashboard" {
      driver = "exec"

      env {
        COUNTING_SERVICE_URL = "http://${NOMAD_UPSTREAM_ADDR_count_api}"
      }

      config {
        command = "perl"
        args = ["-MIO::Socket::INET", "-e", <<-PERL
          $SIG{INT} = $SIG{TERM} = sub { exit };
          $SIG{CHLD} = $SIG{PIPE} = "IGNORE";
          my $server = IO::Socket::INET->new(LocalPort => 9002, Listen => 64, ReuseAddr => 1) or die $!;
          while (1) {
            my $client = $server->accept or next;
            next if fork;
            1 while <$client> =~ /\S/;
            my $api = IO::Socket::INET->new($ENV{COUNTING_SERVICE_URL} =~ s|http://||r);
            print $api "GET / HTTP/1.0\r\n\r\n" if $api;
            my $count = $api && (<$api>)[-1] || "unknown: count-api cannot be reached";
            print $client "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nThe count is $count\n";
            exit;
          }
        PERL
        ]
      }

      resources {
        memory = 64
      }
    }
  }
}
