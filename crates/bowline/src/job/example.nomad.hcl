# Try it by itself with "sudo bowline up FILE", or give it to a running agent
# with "bowline job run FILE".
job "example" {
  # A service is kept running. A "batch" job runs until its tasks end.
  type = "service"

  # A group's tasks run on one node and share a network. Each copy of a group
  # is an allocation.
  group "web" {
    count = 1

    network {
      # Each allocation gets an address of its own. "host" shares the node's
      # network, and "none" has only loopback.
      mode = "bridge"

      # A free port of the node leads to port 8080 in the allocation. Add
      # static = 80 to choose the node's port yourself.
      port "http" {
        to = 8080
      }
    }

    # A task that ends is started again, this often, before its allocation
    # fails and is replaced.
    restart {
      attempts = 2
      interval = "30m"
      delay    = "15s"
    }

    task "server" {
      # "exec" isolates the task, and lets it read the node's programs.
      driver = "exec"

      # A small web server in Perl, which nearly every Linux has. Put your own
      # program here. What it prints is kept for "bowline alloc logs".
      config {
        command = "perl"
        args = ["-MIO::Socket::INET", "-e", <<-PERL
          $| = 1;
          $SIG{INT} = $SIG{TERM} = sub { exit };
          $SIG{CHLD} = "IGNORE";
          my $server = IO::Socket::INET->new(LocalPort => $ENV{NOMAD_PORT_http}, Listen => 64, ReuseAddr => 1)
            or die "cannot listen: $!\n";
          while (1) {
            my $client = $server->accept or next;
            next if fork;
            my $request = <$client> or exit;
            1 while <$client> =~ /\S/;
            print $client->peerhost, " ", $request =~ s/[^ -~]//gr, "\n";
            print $client "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n$ENV{GREETING}\n";
            exit;
          }
        PERL
        ]
      }

      # The task also gets NOMAD_* variables that describe its allocation.
      env {
        GREETING = "Hello from ${NOMAD_ALLOC_NAME}"
      }

      # In MHz and MB. The task is placed where these are free, and is killed
      # if it takes more memory.
      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
