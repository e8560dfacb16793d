# Try it here: tfbaton run --all --environment dev
environments:
  dev: {}
  prod: { requireApproval: true }
varFile: "{dir}/{env}.tfvars"
# Local states keep the example self-contained. With S3 this would be key={env}/{name}.tfstate.
backendConfig: "path=/tmp/tfbaton-example/{env}/{name}.tfstate"
stacks:
  network: stacks/network
  iam: { dir: stacks/iam, environments: [prod] }
  cluster:
    dir: stacks/cluster
    varFrom: { subnets: network.subnets, network_id: network.id }
    after: [iam]
  api:
    dir: stacks/api
    varFrom: { zones: cluster.zones, token: cluster.token }
