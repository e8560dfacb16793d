// How the Kubernetes provider's attributes differ from the API's fields, beyond snake_case. An entry is an attribute's
// name, or `<block>.<attribute>`, which wins. The block of a resource's own attributes is the empty string.

function names(text: string): Set<string> {
  return new Set(text.trim().split(/\s+/));
}

/** By resource type, without `kubernetes_` and `_v1`. */
export const KINDS = new Map([
  ['namespace', { apiVersion: 'v1', kind: 'Namespace' }],
  ['config_map', { apiVersion: 'v1', kind: 'ConfigMap' }],
  ['secret', { apiVersion: 'v1', kind: 'Secret' }],
  ['service_account', { apiVersion: 'v1', kind: 'ServiceAccount' }],
  ['service', { apiVersion: 'v1', kind: 'Service' }],
  ['deployment', { apiVersion: 'apps/v1', kind: 'Deployment' }],
]);

/** What only the provider or only the server has a use for. */
export const IGNORED = names(`
  .id .status .timeouts .default_secret_name .wait_for_default_service_account .wait_for_load_balancer .wait_for_rollout
  .wait_for_service_account_token metadata.generation metadata.resource_version metadata.uid secret_ref.namespace
  azure_file.secret_namespace`);

/** The provider takes these volumes and never sends them, and keeps write-only data out of plan and state. */
export const UNSUPPORTED = names('volume.local volume.ceph_fs .data_wo_revision .binary_data_wo_revision');

/** Blocks that are lists in the API. Any other is one object. */
export const LISTS = names(`
  .image_pull_secret .secret container init_container env env_from port volume volume_device volume_mount http_header
  host_aliases image_pull_secrets option readiness_gate sysctl toleration topology_spread_constraint items sources
  match_expressions match_fields node_selector_term preferred_during_scheduling_ignored_during_execution
  pod_affinity.required_during_scheduling_ignored_during_execution
  pod_anti_affinity.required_during_scheduling_ignored_during_execution
  sources.secret sources.config_map`);

/** Lists whose block is named in the singular. */
export const PLURALS = names(`
  .image_pull_secret .secret container init_container port volume volume_device volume_mount http_header option
  readiness_gate sysctl toleration topology_spread_constraint node_selector_term`);

export const RENAMED = new Map(
  Object.entries({
    client_ip: 'clientIP',
    cluster_ip: 'clusterIP',
    cluster_ips: 'clusterIPs',
    external_ips: 'externalIPs',
    load_balancer_ip: 'loadBalancerIP',
    host_ip: 'hostIP',
    host_ipc: 'hostIPC',
    host_pid: 'hostPID',
    run_as_username: 'runAsUserName',
    downward_api: 'downwardAPI',
    volume_id: 'volumeID',
    pd_id: 'pdID',
    dataset_uuid: 'datasetUUID',
    data_disk_uri: 'diskURI',
    target_ww_ns: 'targetWWNs',
    endpoints_name: 'endpoints',
    ceph_monitors: 'monitors',
    rados_user: 'user',
    rbd_image: 'image',
    rbd_pool: 'pool',
  }),
);

/** Numbers that the provider holds as strings, and fields that take a number or a name. */
export const NUMERIC = names(`
  replicas run_as_user run_as_group fs_group toleration_seconds max_surge max_unavailable target_port http_get.port
  tcp_socket.port`);

export const OCTAL = names('default_mode items.mode');

/** Where the server stores false or 0. Leaving one of these out would change the object, and so restart its pods. */
export const ZERO_COUNTS = names(`
  automount_service_account_token enable_service_links allow_privilege_escalation run_as_non_root
  allocate_load_balancer_node_ports termination_grace_period_seconds revision_history_limit lun optional privileged
  read_only_root_filesystem share_process_namespace host_process csi.read_only azure_disk.read_only`);

/** The provider sends these as false where the author sets none. */
export const FALSE_IF_UNSET = names('optional run_as_non_root');

/** Attributes that the cluster fills in where the author sets none. */
export const DEFAULTED = names(`
  .data metadata.name cluster_ip cluster_ips external_traffic_policy health_check_node_port internal_traffic_policy
  ip_families ip_family_policy node_port target_port client_ip.timeout_seconds replicas spec.hostname node_name
  scheduler_name service_account_name image_pull_policy container.restart_policy init_container.restart_policy
  termination_message_policy resources.limits resources.requests storage_class_name volume_mode volume_name
  azure_disk.kind keyring`);

/** Blocks that are unknown in a plan where the author wrote none. */
export const DEFAULTED_BLOCKS = names(`
  strategy rolling_update resources image_pull_secrets readiness_gate session_affinity_config client_ip`);
