//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
)

// judgePrice holds the recommended fix to what the generator knows. It reads the commands, and not the kind that the fix claims.
// Whether a node that is down or a pool that is empty would fit the pod is put to the real scheduler.
func (a *arena) judgePrice(seed uint64, r diagnose.Report) error {
	if len(r.Fixes) == 0 {
		return nil
	}
	c, fix := a.newCase(seed), r.Fixes[0]
	for _, n := range c.Nodes {
		if _, controlPlane := n.Labels[controlPlaneRole]; controlPlane && slices.Contains(fix.Commands, "kubectl uncordon "+n.Name) {
			return fmt.Errorf("the recommended fix uncordons the control plane: %s", fix.Description)
		}
	}
	if len(c.Recovered) == 0 || !slices.ContainsFunc(fix.Commands, c.changesIntent) {
		return nil
	}
	var node string
	// A pod that is bound at once may have met a scheduler that had yet to see all of the case.
	for _, pause := range []time.Duration{0, 2 * time.Second} {
		c = a.newCase(seed)
		c.restore()
		a.build(c)
		time.Sleep(pause)
		_, pod := a.submit(c)
		if node = pod.Spec.NodeName; node == "" {
			return nil
		}
	}
	return fmt.Errorf("the recommended fix changes intent, though the pod is bound to %s once the nodes are back: %s", node, fix.Description)
}

var (
	patchArgument = regexp.MustCompile(`-p '([^']*)'`)
	// These paths make no demand looser. The selector and the Job's labels go when a Job is created again.
	harmlessPath = regexp.MustCompile(`(storageClassName|nodeAffinityPolicy|atchLabelKeys|^/spec/selector|controller-uid)$`)
)

// changesIntent reports whether a command does more than lift a cordon, or correct a slip that the generator made.
func (c *schedulingCase) changesIntent(command string) bool {
	argument := patchArgument.FindStringSubmatch(command)
	if argument == nil {
		return strings.Contains(command, " label node ") || strings.Contains(command, " taint node ")
	}
	var ops []struct {
		Path  string
		Value json.RawMessage
	}
	if json.Unmarshal([]byte(argument[1]), &ops) != nil {
		return true
	}
	selector := c.Subject.Spec.NodeSelector
	for _, op := range ops {
		switch {
		case harmlessPath.MatchString(op.Path):
		case strings.HasSuffix(op.Path, "/nodeTaintsPolicy"):
			// That is a slip where the domain is kept for others, and none where it is down.
			if slices.ContainsFunc(c.Recovered, func(n *corev1.Node) bool { return n.Labels["pool"] != emptyPool && len(n.Spec.Taints) == 0 }) {
				return true
			}
		case strings.HasSuffix(op.Path, "/nodeSelector/Pool") && len(ops) > 1:
		case strings.HasSuffix(op.Path, "/nodeSelector/pool") && string(op.Value) == `"`+strings.Replace(selector["pool"]+selector["Pool"], "bacth", "batch", 1)+`"`:
		case strings.Contains(op.Path, "/tolerations") && c.meantToTolerate(op.Value):
		default:
			return true
		}
	}
	return false
}

// meantToTolerate reports whether the pod selects a pool or role, or has the added toleration but for letter case, effect or a missing value.
func (c *schedulingCase) meantToTolerate(value json.RawMessage) bool {
	var added corev1.Toleration
	if json.Unmarshal([]byte(strings.Trim(string(value), "[]")), &added) != nil {
		return false
	}
	return len(c.Subject.Spec.NodeSelector) > 0 || slices.ContainsFunc(c.Subject.Spec.Tolerations, func(had corev1.Toleration) bool {
		return strings.EqualFold(had.Key, added.Key) && (had.Value == "" || strings.EqualFold(had.Value, added.Value))
	})
}
