terraform {
  backend "local" {}
}

variable "network_id" { type = string }
variable "subnets" { type = list(string) }

resource "terraform_data" "pool" {
  for_each = toset(var.subnets)
  input    = "${var.network_id} ${each.key}"
}

output "zones" {
  value = length(var.subnets)
}

output "token" {
  value     = "token-${sha1(var.network_id)}"
  sensitive = true
}
