package report

// Codes that first arise in pending.
const (
	CodeTaint           Code = "taint"
	CodeCordoned        Code = "cordoned"
	CodeNodeSelector    Code = "node-selector"
	CodeNodeName        Code = "node-name"
	CodeResources       Code = "resources"
	CodePodLimit        Code = "pod-limit"
	CodeHostPort        Code = "host-port"
	CodeVolume          Code = "volume"
	CodeTopologySpread  Code = "topology-spread"
	CodePodAffinity     Code = "pod-affinity"
	CodePodAntiAffinity Code = "pod-anti-affinity"
	CodeResourceClaim   Code = "resource-claim"
	CodeSchedulingGate  Code = "scheduling-gate"
	CodeSchedulerName   Code = "scheduler-name"
	CodeNoNodes         Code = "no-nodes"
	CodeFits            Code = "fits"
	CodeImagePull       Code = "image-pull"
	CodeMount           Code = "mount"
	CodeContainerConfig Code = "container-config"
	CodeInitContainer   Code = "init-container"
	CodeSandbox         Code = "sandbox"
)

// Codes that first arise in placement.
const (
	CodeBroadToleration Code = "broad-toleration"
	CodeSoftTaint       Code = "soft-taint"
	CodeTaintAddedLater Code = "taint-added-later"
	CodeTaintRemoved    Code = "taint-removed"
	CodeNodeNameSet     Code = "node-name-set"
	CodeStaleTemplate   Code = "stale-template"
	CodeAsIntended      Code = "as-intended"
)

// Codes that first arise in evicted.
const (
	CodeTaintEviction     Code = "taint-eviction"
	CodeEvictionAPI       Code = "eviction-api"
	CodePreemption        Code = "preemption"
	CodeNodeDeleted       Code = "node-deleted"
	CodeNodePressure      Code = "node-pressure"
	CodeStorageLimit      Code = "storage-limit"
	CodeAdmissionRejected Code = "admission-rejected"
	CodeNodeShutdown      Code = "node-shutdown"
	CodeOrdinaryDelete    Code = "ordinary-delete"
	CodeOOMKilled         Code = "oom-killed"
	CodeNotEvicted        Code = "not-evicted"
	CodeDrainBlocked      Code = "drain-blocked"
	CodeUnknown           Code = "unknown"
)

// Codes that first arise in probes.
const (
	CodeSlowStart    Code = "slow-start"
	CodeProbeTimeout Code = "probe-timeout"
	CodeProbeFailing Code = "probe-failing"
	CodeCrash        Code = "crash"
	CodeHealthy      Code = "healthy"
)

// Codes that first arise in workload.
const (
	CodeRolloutStuck     Code = "rollout-stuck"
	CodeRolloutPaused    Code = "rollout-paused"
	CodeQuota            Code = "quota"
	CodeJobFailed        Code = "job-failed"
	CodeCronJobBlocked   Code = "cronjob-blocked"
	CodeCronJobSuspended Code = "cronjob-suspended"
	CodeCronJobMissed    Code = "cronjob-missed"
	CodeDaemonSetGap     Code = "daemonset-gap"
	CodeOrphanedPod      Code = "orphaned-pod"
	CodeUnmanagedPod     Code = "unmanaged-pod"
	CodeSelectorOverlap  Code = "selector-overlap"
)

// Refusals of a pod that both workload and can-run know.
const (
	DetailLimitRange    Detail = "limit-range-bounds"
	DetailMissingObject Detail = "missing-object"
)

// Codes that first arise in node, audit and reconcile.
const (
	CodeOutage         Code = "outage"
	CodeFlapping       Code = "flapping"
	CodePressure       Code = "pressure"
	CodeNoOpWrites     Code = "no-op-writes"
	CodeTimestampChurn Code = "timestamp-churn"
	CodeWriterFight    Code = "writer-fight"
	CodeSelfTrigger    Code = "self-trigger"
	CodeSteady         Code = "steady"

	CodeNodeCondition   Code = "node-condition"
	CodeFrequentWrites  Code = "frequent-writes"
	CodeRequeue         Code = "requeue"
	CodeReconcileErrors Code = "reconcile-errors"
)

// CodeRuleDecision is the code of the answers to why.
const CodeRuleDecision Code = "rule-decision"
