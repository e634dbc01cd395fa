# One machine that is both server and node. The agent reads every .hcl file in /etc/bowline.
data_dir = "/var/lib/bowline"

server {
  enabled = true
}

client {
  enabled = true
}
