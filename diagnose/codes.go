package diagnose

import "k8sdiag/internal/report"

// Codes that first arise in pending.
const (
	CodeTaint           = report.CodeTaint
	CodeCordoned        = report.CodeCordoned
	CodeNodeSelector    = report.CodeNodeSelector
	CodeNodeName        = report.CodeNodeName
	CodeResources       = report.CodeResources
	CodePodLimit        = report.CodePodLimit
	CodeHostPort        = report.CodeHostPort
	CodeVolume          = report.CodeVolume
	CodeTopologySpread  = report.CodeTopologySpread
	CodePodAffinity     = report.CodePodAffinity
	CodePodAntiAffinity = report.CodePodAntiAffinity
	CodeResourceClaim   = report.CodeResourceClaim
	CodeSchedulingGate  = report.CodeSchedulingGate
	CodeSchedulerName   = report.CodeSchedulerName
	CodeNoNodes         = report.CodeNoNodes
	CodeFits            = report.CodeFits
	CodeImagePull       = report.CodeImagePull
	CodeMount           = report.CodeMount
	CodeContainerConfig = report.CodeContainerConfig
	CodeInitContainer   = report.CodeInitContainer
	CodeSandbox         = report.CodeSandbox
)

// Codes that first arise in placement.
const (
	CodeBroadToleration = report.CodeBroadToleration
	CodeSoftTaint       = report.CodeSoftTaint
	CodeTaintAddedLater = report.CodeTaintAddedLater
	CodeTaintRemoved    = report.CodeTaintRemoved
	CodeNodeNameSet     = report.CodeNodeNameSet
	CodeStaleTemplate   = report.CodeStaleTemplate
	CodeAsIntended      = report.CodeAsIntended
)

// Codes that first arise in evicted.
const (
	CodeTaintEviction     = report.CodeTaintEviction
	CodeEvictionAPI       = report.CodeEvictionAPI
	CodePreemption        = report.CodePreemption
	CodeNodeDeleted       = report.CodeNodeDeleted
	CodeNodePressure      = report.CodeNodePressure
	CodeStorageLimit      = report.CodeStorageLimit
	CodeAdmissionRejected = report.CodeAdmissionRejected
	CodeNodeShutdown      = report.CodeNodeShutdown
	CodeOrdinaryDelete    = report.CodeOrdinaryDelete
	CodeOOMKilled         = report.CodeOOMKilled
	CodeNotEvicted        = report.CodeNotEvicted
	CodeDrainBlocked      = report.CodeDrainBlocked
	CodeUnknown           = report.CodeUnknown
)

// Codes that first arise in probes.
const (
	CodeSlowStart    = report.CodeSlowStart
	CodeProbeTimeout = report.CodeProbeTimeout
	CodeProbeFailing = report.CodeProbeFailing
	CodeCrash        = report.CodeCrash
	CodeHealthy      = report.CodeHealthy
)

// Codes that first arise in workload.
const (
	CodeRolloutStuck     = report.CodeRolloutStuck
	CodeRolloutPaused    = report.CodeRolloutPaused
	CodeQuota            = report.CodeQuota
	CodeJobFailed        = report.CodeJobFailed
	CodeCronJobBlocked   = report.CodeCronJobBlocked
	CodeCronJobSuspended = report.CodeCronJobSuspended
	CodeCronJobMissed    = report.CodeCronJobMissed
	CodeDaemonSetGap     = report.CodeDaemonSetGap
	CodeOrphanedPod      = report.CodeOrphanedPod
	CodeUnmanagedPod     = report.CodeUnmanagedPod
	CodeSelectorOverlap  = report.CodeSelectorOverlap
)

// Codes that first arise in node, audit and reconcile.
const (
	CodeOutage         = report.CodeOutage
	CodeFlapping       = report.CodeFlapping
	CodePressure       = report.CodePressure
	CodeNoOpWrites     = report.CodeNoOpWrites
	CodeTimestampChurn = report.CodeTimestampChurn
	CodeWriterFight    = report.CodeWriterFight
	CodeSelfTrigger    = report.CodeSelfTrigger
	CodeSteady         = report.CodeSteady

	CodeNodeCondition   = report.CodeNodeCondition
	CodeFrequentWrites  = report.CodeFrequentWrites
	CodeRequeue         = report.CodeRequeue
	CodeReconcileErrors = report.CodeReconcileErrors
)

// CodeRuleDecision is the code of the answers to why.
const CodeRuleDecision = report.CodeRuleDecision
