package cli

import (
	"fmt"
	"time"

	"k8sdiag/bot"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/link"
)

// sampleLinks fills in each link for a person to try. It opens none of them.
func sampleLinks(cfg *config.Config, clusters []backend.Cluster) (checks []bot.Check) {
	var cluster string
	if len(clusters) > 0 {
		cluster = clusters[0].Name
	}
	sample, seen := link.Sample(cluster, time.Now()), map[link.Template]bool{}
	for _, route := range cfg.Routes {
		for _, template := range route.Links {
			if seen[template] {
				continue
			}
			seen[template] = true
			check := bot.Check{
				Name: "Link " + template.Text, Warning: true, Problem: fmt.Sprintf("it is left out, since the cluster's name %q makes no address", cluster),
				Remedy: "Give the cluster a name under clusters, or take {{cluster}} out of the link.",
			}
			if filled := link.Fill([]link.Template{template}, sample); len(filled) > 0 {
				check = bot.Check{Name: fmt.Sprintf("Link %s, for example %s", filled[0].Text, filled[0].URL)}
			}
			checks = append(checks, check)
		}
	}
	return checks
}
