terraform {
  required_providers {
    archive = { source = "hashicorp/archive" }
  }
}

variable "source_dir" { type = string }
variable "replicas" { type = number }

# Every stack that uses the module builds its zip at this path. Each does so in its own private copy.
data "archive_file" "code" {
  type        = "zip"
  source_dir  = var.source_dir
  output_path = "${path.module}/build/code.zip"
}

resource "terraform_data" "function" {
  triggers_replace = [data.archive_file.code.output_sha, var.replicas]

  provisioner "local-exec" {
    command = "test -s ${data.archive_file.code.output_path}"
  }
}

output "deployed" {
  value = "${var.replicas} x ${data.archive_file.code.output_sha}"
}
