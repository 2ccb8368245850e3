# A Ray cluster on AWS for `linehound campaign`. It is checked with Ray's schema and merging; no
# cloud launch has been tried.
#
# Fill in each REPLACE-ME. Then, in this folder, on a machine that can reach the subnet:
#
#   pip install boto3
#   ray up cluster.yaml
#   ray attach cluster.yaml        # there: linehound campaign SUITE --address auto
#   ray down cluster.yaml
#
# The suite and its repositories must be on the head only: builds and inputs travel by hash.
cluster_name: linehound
max_workers: 18
idle_timeout_minutes: 10

# `ray up` sends this machine's token to every node, and makes one if there is none.
auth_mode: token
auth:
  ssh_user: ubuntu

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false

setup_commands:
  # The sandbox needs unprivileged user namespaces, which Ubuntu 24.04 restricts.
  - &prepare >-
    sudo apt-get update && sudo apt-get install --yes python3-venv
    && cd ~/linehound && sudo scripts/system-packages
    && echo kernel.apparmor_restrict_unprivileged_userns=0
    | sudo tee /etc/sysctl.d/60-linehound.conf && sudo sysctl --system
  # Nodes that join later get the same versions as the head.
  - &install >-
    python3 -m venv ~/venv && cd ~/linehound
    && ~/venv/bin/pip install --constraint constraints.txt --editable .
  # No usage statistics; should Ray report all the same, it is to a closed port on loopback.
  - &variables >-
    echo 'export PATH="$HOME/venv/bin:$PATH" RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 RAY_ENABLE_UV_RUN_RUNTIME_ENV=0'
    > ~/linehound.env
  - &profile grep -q linehound.env ~/.bashrc || echo '. ~/linehound.env' >> ~/.bashrc

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config: &node
      InstanceType: m7i.2xlarge
      ImageId: ami-REPLACE-ME  # Ubuntu 24.04, x86-64
      NetworkInterfaces:
        - DeviceIndex: 0
          AssociatePublicIpAddress: false
          # A private subnet, with a NAT gateway for apt, pip and the models.
          SubnetId: subnet-REPLACE-ME
          # Your own group, which admits all traffic from itself and SSH from your network. Without
          # one Ray makes its own, and opens SSH to everyone whatever provider.security_group says.
          Groups: [sg-REPLACE-ME]
      MetadataOptions:
        HttpTokens: required
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}

  # Actors claim CPUs and model actors claim GPUs; Ray knows how many each instance type has.
  executors:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config:
      <<: *node
      InstanceType: c7i.4xlarge
      # A lost node's tasks are run again.
      InstanceMarketOptions: {MarketType: spot}

  models:
    min_workers: 0
    max_workers: 2
    resources: {}
    node_config:
      <<: *node
      InstanceType: g6e.2xlarge
      ImageId: ami-REPLACE-ME  # Ubuntu 24.04 with NVIDIA's driver: the same Python as the others
    # These stand in place of `setup_commands`, and not after them.
    worker_setup_commands:
      - *prepare
      - *install
      - *variables
      - *profile
      # The extra is vLLM 0.32.0. It has run with linehound on a CPU, and never on a GPU.
      - cd ~/linehound && ~/venv/bin/pip install --constraint constraints.txt --editable '.[vllm]'

file_mounts:
  ~/linehound: .
rsync_exclude: ["**/.git", "**/.git/**", "**/.env"]
rsync_filter: [.gitignore]

head_setup_commands:
  - ~/venv/bin/pip install boto3
worker_setup_commands: []

head_start_ray_commands:
  - . ~/linehound.env && ray stop
  - >-
    . ~/linehound.env && ulimit -n 65536 && ray start --head --port=6379
    --object-manager-port=8076 --include-dashboard=false
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/linehound.env && ray stop
  - >-
    . ~/linehound.env && ulimit -n 65536 && ray start --address=$RAY_HEAD_IP:6379
    --object-manager-port=8076
