terraform {
  backend "local" {}
}

variable "cidr" { type = string }
variable "zones" { type = number }

resource "terraform_data" "network" {
  input = var.cidr
}

# Known only once the network exists, so the first plan defers the cluster.
output "id" {
  value = terraform_data.network.id
}

# Known at plan, so a change reaches the cluster in the same set.
output "subnets" {
  value = [for zone in range(var.zones) : cidrsubnet(var.cidr, 8, zone)]
}
