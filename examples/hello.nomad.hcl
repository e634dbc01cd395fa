# A web server with a network of its own: sudo bowline up examples/hello.nomad.hcl
job "hello" {
  group "web" {
    network {
      mode = "bridge"

      # A free port of this machine leads to port 8080 inside.
      port "http" {
        to = 8080
      }
    }

    task "server" {
      driver = "exec"

      # Perl, because even the smallest Debian has it.
      config {
        command = "perl"
        args = ["-MIO::Socket::INET", "-e", <<-PERL
          $| = 1;
          $SIG{INT} = $SIG{TERM} = sub { exit };
          $SIG{CHLD} = "IGNORE";
          my $server = IO::Socket::INET->new(LocalPort => 8080, Listen => 64, ReuseAddr => 1) or die $!;
          print "listening on port 8080\n";
          while (1) {
            my $client = $server->accept or next;
            next if fork;
            my $request = <$client> or exit;
            1 while <$client> =~ /\S/;
            print $client->peerhost, " ", $request =~ s/[^ -~]//gr, "\n";
            print $client "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nHello from Bowline!\n";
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
