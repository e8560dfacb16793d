terraform {
  backend "local" {}
}

variable "zones" { type = number }

variable "token" {
  type      = string
  sensitive = true
}

module "function" {
  source     = "../../modules/function"
  source_dir = "${path.module}/src"
  replicas   = var.zones
}

resource "terraform_data" "credentials" {
  triggers_replace = var.token
}

output "deployed" {
  value = module.function.deployed
}
