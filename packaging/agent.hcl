# Copy to /etc/bowline. One machine that is both server and node.
data_dir = "/var/lib/bowline"

server {
  enabled = true
}

client {
  enabled = true
}
