# Four banks train one model, which the coordinator then serves on https://127.0.0.1:7700.
#
#   docker compose up                      ends with the model `fraud` being served
#   docker compose run --rm admin status   or any other command, with the admin's credentials
#
# Each bank has its own volumes for its data, its key and its invite, and shares none with another.

x-jam: &jam
  image: ${JAM_IMAGE:-jamboree}
  build:
    context: .
    target: ${JAM_IMAGE_TARGET:-release}
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]

x-admin: &admin
  <<: *jam
  environment:
    JAM_COORDINATOR: https://coordinator:7700
    JAM_CREDENTIALS: /state/admin.pem
  depends_on:
    coordinator: { condition: service_healthy }

x-agent: &agent
  <<: *jam
  restart: on-failure
  # A large table waits there until it is binned, and /tmp is memory.
  environment: { TMPDIR: /state }

services:
  coordinator:
    <<: *jam
    command: coordinator --state /state --listen 0.0.0.0:7700 --hosts coordinator
    volumes: ["coordinator:/state"]
    ports: ["127.0.0.1:${JAM_PORT:-7700}:7700"]
    restart: on-failure
    healthcheck:
      test: [CMD, jam, status, --credentials, /state/admin.pem]
      interval: 2s
      retries: 30

  train:
    <<: *admin
    command: train --label fraud --name fraud --min-sites 4
    volumes: ["coordinator:/state:ro"]

  admin:
    <<: *admin
    profiles: [tools]
    volumes: ["coordinator:/state:ro"]

  north-data:
    <<: *jam
    command: demo --bank north --dir /data
    volumes: ["north-data:/data"]
  north-invite:
    <<: *admin
    command: invite north --if-new --out /invite/token
    volumes: ["coordinator:/state:ro", "north-invite:/invite"]
  north:
    <<: *agent
    command: agent --invite-file /invite/token --state /state --data /data/north.csv --label fraud
    volumes: ["north-data:/data:ro", "north-invite:/invite:ro", "north-state:/state"]
    depends_on:
      north-data: { condition: service_completed_successfully }
      north-invite: { condition: service_completed_successfully }

  east-data:
    <<: *jam
    command: demo --bank east --dir /data
    volumes: ["east-data:/data"]
  east-invite:
    <<: *admin
    command: invite east --if-new --out /invite/token
    volumes: ["coordinator:/state:ro", "east-invite:/invite"]
  east:
    <<: *agent
    command: agent --invite-file /invite/token --state /state --data /data/east.csv --label fraud
    volumes: ["east-data:/data:ro", "east-invite:/invite:ro", "east-state:/state"]
    depends_on:
      east-data: { condition: service_completed_successfully }
      east-invite: { condition: service_completed_successfully }

  south-data:
    <<: *jam
    command: demo --bank south --dir /data
    volumes: ["south-data:/data"]
  south-invite:
    <<: *admin
    command: invite south --if-new --out /invite/token
    volumes: ["coordinator:/state:ro", "south-invite:/invite"]
  south:
    <<: *agent
    command: agent --invite-file /invite/token --state /state --data /data/south.csv --label fraud
    volumes: ["south-data:/data:ro", "south-invite:/invite:ro", "south-state:/state"]
    depends_on:
      south-data: { condition: service_completed_successfully }
      south-invite: { condition: service_completed_successfully }

  west-data:
    <<: *jam
    command: demo --bank west --dir /data
    volumes: ["west-data:/data"]
  west-invite:
    <<: *admin
    command: invite west --if-new --out /invite/token
    volumes: ["coordinator:/state:ro", "west-invite:/invite"]
  west:
    <<: *agent
    command: agent --invite-file /invite/token --state /state --data /data/west.csv --label fraud
    volumes: ["west-data:/data:ro", "west-invite:/invite:ro", "west-state:/state"]
    depends_on:
      west-data: { condition: service_completed_successfully }
      west-invite: { condition: service_completed_successfully }

volumes:
  coordinator:
  north-data:
  north-invite:
  north-state:
  east-data:
  east-invite:
  east-state:
  south-data:
  south-invite:
  south-state:
  west-data:
  west-invite:
  west-state:
