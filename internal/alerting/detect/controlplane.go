package detect

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8sdiag/internal/checks/controlplane"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func stoppedControlPlane(ctx context.Context, in search) (found []Problem) {
	stoppedSince := map[kube.Ref]time.Time{}
	for _, stop := range controlplane.Stops(ctx, in.snapshot) {
		ref := stop.Ref()
		// The pods and changes that show a stop come and go, and some have no timestamp.
		since := cmp.Or(in.stoppedSince[ref], stop.Since, in.snapshot.Now)
		stoppedSince[ref] = since
		found = append(found, Problem{
			Signal: stopSignal(ref),
			About:  ref, Since: since, Target: ref.Name, Evident: !stop.Restarting(in.snapshot.Now),
			alike:    fmt.Sprint(rules.ControlPlaneStopped, ref),
			diagnose: stop.Report,
		})
	}
	for ref, since := range in.stoppedSince {
		// Deployments are what shows a stopped controller manager, so without them it cannot be called back.
		if s := in.snapshot; ref.Kind == controlplane.KindControllerManager && stoppedSince[ref].IsZero() && s.Covers(kube.KindDeployment) && !s.Fresh(kube.KindDeployment) {
			stoppedSince[ref], found = since, append(found, Problem{Signal: stopSignal(ref), About: ref, Since: since, Target: ref.Name, Undecided: true})
		}
	}
	in.stoppedSince = stoppedSince
	return found
}

func stopSignal(ref kube.Ref) rules.Signal {
	return rules.Signal{Kind: rules.ControlPlaneStopped, Common: rules.Common{ObjectKind: string(ref.Kind), Name: ref.Name}}
}
