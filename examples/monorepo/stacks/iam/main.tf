terraform {
  backend "local" {}
}

resource "terraform_data" "operators" {
  input = "role/operators"
}
