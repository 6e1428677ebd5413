package scheduling

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// DetailBinding marks a new claim that is about to get its volume.
const DetailBinding report.Detail = "binding"

// bindingTime is how long a claim may wait for its volume before that is a fault.
const bindingTime = time.Minute

// unboundClaim works out why a claim that should have been bound at once is not. class may be nil.
func (t *trial) unboundClaim(claim *corev1.PersistentVolumeClaim, className string, class *storagev1.StorageClass) unusableClaim {
	f := unusableClaim{why: reasonUnbound, name: claim.Name, claim: claim}
	event, nearest := t.claimEvent(claim), []candidate(nil)
	if claim.Spec.VolumeName == "" {
		nearest = t.candidates(claim)
	}
	dynamic := class != nil && provisions(class)
	if dynamic {
		nearest = slices.DeleteFunc(nearest, func(c candidate) bool { return c.volume.Spec.ClaimRef != nil || c.has(otherClass) })
	}
	missing := className != "" && class == nil && (t.s.Listed(kube.KindStorageClass) || event != nil && strings.Contains(event.Message, `"`+className+`" not found`))
	young := t.s.Now.Sub(claim.CreationTimestamp.Time) < bindingTime
	switch {
	case claim.Spec.VolumeName != "":
		f.problem = "it names PersistentVolume " + claim.Spec.VolumeName
		if v := t.s.Volume(claim.Spec.VolumeName); v != nil {
			named := newCandidate(claim, v)
			f.problem, f.fix, f.binding = f.problem+", which "+named.describe(t, nil), named.fix(t.s, t.o), young && named.distance == 0
		} else if t.s.Listed(kube.KindVolume) {
			f.problem += ", which does not exist"
		}
	// Provisioners make no volume for a claim with a selector.
	case len(nearest) > 0 && (!dynamic || claim.Spec.Selector != nil) && meantFor(nearest[0], missing):
		f.problem = "the nearest PersistentVolume, " + nearest[0].volume.Name + ", " + nearest[0].describe(t, nil)
		f.fix, f.binding, nearest = nearest[0].fix(t.s, t.o), young && nearest[0].distance == 0, nearest[1:]
	case className == "" && claim.Spec.StorageClassName != nil && t.s.Listed(kube.KindVolume):
		f.problem = `its storageClassName "" asks for a PersistentVolume without a class, and there is none`
	case className == "":
		f.problem, f.classless = "it has no storageClassName, so nothing provisions a volume for it", true
		if claim.Spec.StorageClassName == nil && t.s.Covers(kube.KindStorageClass) && inspect.DefaultClass(t.s) == nil {
			f.problem = "it has no storageClassName and the cluster has no default StorageClass"
		}
	case missing:
		f.problem, f.faultyClass, event = "it asks for StorageClass "+className+", which does not exist", className, nil
		// A free volume that lacks only the class is a surer fix than another class, unless that one was mistyped.
		mistyped := slices.ContainsFunc(t.classNames(), func(name string) bool { return typo.Of(className, name) })
		if f.classless = len(nearest) == 0 || mistyped; !f.classless {
			f.fix = nearest[0].fix(t.s, t.o)
		}
	case class == nil:
		f.problem = "its StorageClass " + className + " was not read"
	case dynamic:
		f.problem = "the provisioner " + class.Provisioner + " of StorageClass " + className + " has made no volume for it"
		f.faultyClass, f.binding = className, young && (event == nil || event.Type != corev1.EventTypeWarning)
		if f.binding {
			f.problem += " yet"
		} else if f.driver = t.absentDriver(claim); f.driver != nil {
			f.problem, f.fix = f.driver.Message, f.driver.Fixes[0]
		} else if event == nil || event.Reason == "ExternalProvisioning" {
			f.problem += ", and may not be running"
		}
		if len(nearest) > 0 {
			f.problem, nearest = f.problem+"; the nearest free PersistentVolume, "+nearest[0].volume.Name+", "+nearest[0].describe(t, nil), nearest[1:]
		}
	default:
		f.problem = "StorageClass " + className + " provisions nothing, and no PersistentVolume matches"
	}
	if classes := t.classNames(); f.classless && len(classes) > 0 {
		f.problem += "; the cluster has " + words.List(classes, 4)
	}
	f.evidence = candidateLines(t, nearest, nil)
	if event != nil {
		f.evidence = append(f.evidence, fmt.Sprintf("The claim's last event, %s: %s", event.Reason, t.o.Quote(event.Message)))
	}
	return f
}

// meantFor reports whether a claim's trouble is with its nearest volume, and not with its class.
func meantFor(nearest candidate, classMissing bool) bool {
	switch {
	case classMissing:
		// A class needs no object where its volumes are made by hand.
		return !nearest.has(otherClass)
	case nearest.claim.Spec.StorageClassName == nil && nearest.has(volumeTaken):
		// One that leaves its class open more likely hoped for a default than for a volume in use that would not do anyway.
		return len(nearest.mismatches) == 1
	}
	return true
}

func (c *cluster) classNames() (names []string) {
	for _, class := range c.s.StorageClasses() {
		names = append(names, class.Name)
	}
	slices.Sort(names)
	return names
}

// claimEvent returns the claim's newest warning or, failing that, its newest event.
func (c *cluster) claimEvent(claim *corev1.PersistentVolumeClaim) (last *kube.Event) {
	for _, e := range c.s.Events(kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}) {
		if (e.AboutUID == "" || e.AboutUID == string(claim.UID)) && (last == nil || e.Type == corev1.EventTypeWarning || last.Type != corev1.EventTypeWarning) {
			last = e
		}
	}
	return last
}
