apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
# Only the tests' own network namespace can reach this kubelet.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
# Emulation is slow, so calls get time and chores are rare.
runtimeRequestTimeout: 15m
nodeStatusUpdateFrequency: 30s
volumeStatsAggPeriod: 1h
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
