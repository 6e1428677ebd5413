//go:build e2e

package e2e

import (
	"compress/gzip"
	"encoding/json"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/lab"
)

func (s *site) redisOutOfMemory() (end func()) {
	s.must(s.redis.Client.ConfigSet(s.Context(), "maxmemory", "1").Err())
	return func() { s.must(s.redis.Client.ConfigSet(s.Context(), "maxmemory", "0").Err()) }
}

// redisReadOnly makes Redis a replica of itself, which keeps its data and never syncs.
func (s *site) redisReadOnly() (end func()) {
	host, port, _ := net.SplitHostPort(s.redis.Addr)
	s.must(s.redis.Client.Do(s.Context(), "REPLICAOF", host, port).Err())
	return func() { s.must(s.redis.Client.Do(s.Context(), "REPLICAOF", "NO", "ONE").Err()) }
}

// restartUnder kills every replica under a fault, which ends only once a new one leads.
func (s *site) restartUnder(fault func() (end func())) func() (end func()) {
	return func() func() {
		end := fault()
		for _, bot := range s.bots {
			bot.Kill()
		}
		return func() {
			for _, bot := range s.bots {
				bot.Start()
				bot.WaitReady()
			}
			s.slack.Await("a leader", func() bool {
				return slices.ContainsFunc(s.bots, func(bot *lab.Bot) bool {
					leads, _ := bot.Metric("k8sdiag_leader")
					return leads == 1
				})
			})
			end()
		}
	}
}

// format1Cluster is the name of the cluster in the fixtures.
const format1Cluster = "prod"

// upgradeFromFormat1 fills Redis with what the first release stored, as if it had stopped an hour ago, and
// breaks the workloads of its open incidents. It returns a check that none of that has been lost.
func (s *site) upgradeFromFormat1() (check func()) {
	file, err := os.Open("../internal/app/testdata/format1.redis.json.gz")
	s.must(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	s.must(err)
	var commands [][]any
	s.must(json.NewDecoder(text).Decode(&commands))
	// Its storm must be over, or problems found on start would join that summary and get no message.
	dates, ago := regexp.MustCompile(`2046-[-\d]+T[:.\d]+Z`), time.Since(time.Date(2046, time.March, 5, 8, 12, 0, 0, time.UTC))
	for _, command := range commands {
		last := len(command) - 1
		command[last] = dates.ReplaceAllStringFunc(command[last].(string), func(date string) string {
			at, err := time.Parse(time.RFC3339, date)
			s.must(err)
			return at.Add(ago).Format(time.RFC3339)
		})
		s.must(s.redis.Client.Do(s.Context(), command...).Err())
	}

	open := map[string]string{"0baaefb0864c": "shop/web", "122724c21643": "bank/overflow"}
	for _, workload := range open {
		namespace, name, _ := strings.Cut(workload, "/")
		s.cluster.Namespace(namespace)
		(&site{T: s.T, cluster: s.cluster, namespace: namespace}).breakPod(name)
	}
	s.options.Config = strings.Replace(s.options.Config, "namespaces: [", "namespaces: [shop, bank, ", 1)

	return func() {
		stored, err := store.OpenRedis(s.Context(), s.redis.URL)
		s.must(err)
		defer stored.Close()
		for id, workload := range open {
			if in, err := incident.NewArchive(stored).Get(s.Context(), id); err != nil || !in.Open() {
				s.Errorf("the stored incident of %s is no longer open (%v)", workload, err)
			}
		}
		says(s.T, s.slack.Ask("why pod/web -n shop"), "incident 0baaefb0864c", "muted by silence 2ece389b")
		says(s.T, s.slack.Ask("whitelist"), "inventory")
		if len(s.slack.Alerts("shop/web")) > 0 {
			s.Error("shop/web was posted in spite of its stored silence")
		}
	}
}
