package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"k8sdiag/bot"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify/alertmanager"
	"k8sdiag/internal/text/words"
)

// toleratedSkew is far less than an alert's lease, and more than a slow answer makes of it.
const toleratedSkew = time.Minute

// checkAlertmanagers sends each an empty list, which takes the way of a real alert and creates none.
func checkAlertmanagers(ctx context.Context, cfg *config.Config, secrets config.Secrets) []bot.Check {
	out := cfg.Alertmanager
	checks := make([]bot.Check, len(out.URLs))
	var running sync.WaitGroup
	for i, client := range alertmanager.Clients(out, secrets.AlertmanagerLogin, nil) {
		running.Go(func() { checks[i] = checkAlertmanager(ctx, client) })
	}
	running.Wait()
	login := secrets.AlertmanagerLogin
	if len(out.URLs) == 0 && (len(out.Match) > 0 || out.TLS != config.ClientTLS{} || login.BearerToken.IsSet() || login.Username.IsSet()) {
		checks = append(checks, bot.Check{
			Name: "Alertmanager", Warning: true,
			Problem: "it has settings but no address, so nobody is paged", Remedy: "Set alertmanager.urls.",
		})
	}
	return append(checks, checkWebhook(cfg, secrets))
}

func checkWebhook(cfg *config.Config, secrets config.Secrets) bot.Check {
	if !secrets.AlertmanagerToken.IsSet() {
		return bot.Check{Name: "Alertmanager's webhook is off; ALERTMANAGER_TOKEN turns it on"}
	}
	name := "Alertmanager's webhook is on, at POST /alertmanager on " + cfg.Listen
	host, _, _ := net.SplitHostPort(cfg.Listen) // the config has checked it
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		name += ", for this machine only"
	}
	return bot.Check{Name: name}
}

func checkAlertmanager(ctx context.Context, client *alertmanager.Client) bot.Check {
	defer client.Close()
	name := "Alertmanager " + client.Name
	theirTime, err := client.Send(ctx, nil)
	if failure, ok := errors.AsType[*alertmanager.Failure](err); ok {
		return checked(name, failure, failure.Remedy)
	}
	if skew := time.Since(theirTime).Abs(); !theirTime.IsZero() && skew > toleratedSkew {
		return bot.Check{
			Name: name, Warning: true, Problem: fmt.Sprintf("its clock and this machine's differ by %s", words.Duration(skew)),
			Remedy: "Correct the one that is wrong. Alerts may end late, or never fire if its clock is an hour ahead.",
		}
	}
	return bot.Check{Name: name + " takes alerts"}
}
