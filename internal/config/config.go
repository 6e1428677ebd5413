// Package config loads the bot's settings and rules, strictly, and watches
// their files. Every key has a default; config.example.yaml documents them all.
package config

import (
	"reflect"
	"time"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/access"
	"k8sdiag/internal/link"
	"k8sdiag/internal/schedule"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// Config is a checked configuration. It is not changed after Load.
type Config struct {
	Listen       string        `yaml:"listen"`
	Slack        Slack         `yaml:"slack"`
	Store        Store         `yaml:"store"`
	Log          Log           `yaml:"log"`
	GroupWait    time.Duration `yaml:"groupWait"`
	ReopenWithin time.Duration `yaml:"reopenWithin"`

	// Rules come from the keys rules and ruleFiles, laid over the defaults.
	Rules *rules.Set
	// RuleFiles are patterns; like other relative paths but the store's, they are resolved from the config's folder.
	RuleFiles []string `yaml:"ruleFiles"`

	// Clusters is empty for the one cluster that the flags or the environment name.
	Clusters      []Cluster `yaml:"clusters"`
	Namespaces    []string  `yaml:"namespaces"`
	WatchKinds    []string  `yaml:"watchKinds"`
	HideValues    bool      `yaml:"hideValues"`
	ReadLogs      bool      `yaml:"readLogs"`
	CrashLogLines int       `yaml:"crashLogLines"`
	Audit         Audit     `yaml:"audit"`

	Whitelist         []silences.Entry  `yaml:"whitelist"`
	Maintenance       []silences.Window `yaml:"maintenance"`
	Routes            []Route           `yaml:"routes"`
	ChannelAnnotation string            `yaml:"channelAnnotation"`
	Access            access.Policy     `yaml:"access"`
	Storm             Storm             `yaml:"storm"`
	Digests           []Digest          `yaml:"digests"`
	Alertmanager      Alertmanager      `yaml:"alertmanager"`

	source source
}

// document is a config file. Its rules are read by package rules.
type document struct {
	Config
	RuleList *yaml.Node `yaml:"rules"`
}

// Slack says where to post.
type Slack struct {
	Channel string `yaml:"channel"`
	// APIURL ends in a slash.
	APIURL string `yaml:"apiURL"`
}

// Store is the embedded store, used when no Redis is set.
type Store struct {
	Path string `yaml:"path"`
}

// Log holds a level (debug, info, warn, error) and a format (text, json).
type Log struct {
	Level  string `yaml:"level"`
	Format string `yaml:"format"`
}

// Cluster is one cluster to watch. Name is never empty.
type Cluster struct {
	Name       string `yaml:"name"`
	Context    string `yaml:"context"`
	Kubeconfig string `yaml:"kubeconfig"`
}

// Audit is the webhook for the API server's audit events. It is off while Listen is empty.
type Audit struct {
	Listen       string `yaml:"listen"`
	CertFile     string `yaml:"certFile"`
	KeyFile      string `yaml:"keyFile"`
	ClientCAFile string `yaml:"clientCAFile"`
	MaxBodyBytes int64  `yaml:"maxBodyBytes"`
}

// Route says where the incidents that it matches go. An empty Channel leaves that to the default.
type Route struct {
	Match   silences.Matchers `yaml:"match"`
	Channel string            `yaml:"channel"`
	Mention string            `yaml:"mention"`
	Runbook string            `yaml:"runbook"`
	Links   []link.Template   `yaml:"links"`
}

// Storm is each channel's budget of new threads.
type Storm struct {
	Threads int           `yaml:"threads"`
	Window  time.Duration `yaml:"window"`
}

// Digest is one recurring summary. Name and Channel are never empty.
type Digest struct {
	Name      string            `yaml:"name"`
	Schedule  schedule.Schedule `yaml:"schedule"`
	Channel   string            `yaml:"channel"`
	Match     silences.Matchers `yaml:"match"`
	SkipEmpty bool              `yaml:"skipEmpty"`
}

func defaults() Config {
	daily, _ := schedule.Parse("0 9 * * *")
	return Config{
		Listen:            "127.0.0.1:8080",
		Slack:             Slack{Channel: "#k8s-alerts", APIURL: "https://slack.com/api/"},
		Store:             Store{Path: "k8sdiag.db"},
		Log:               Log{Level: "info", Format: "text"},
		GroupWait:         15 * time.Second,
		ReopenWithin:      30 * time.Minute,
		ReadLogs:          true,
		Audit:             Audit{MaxBodyBytes: 64 << 20},
		ChannelAnnotation: "k8sdiag.io/channel",
		Storm:             Storm{Threads: 8, Window: 10 * time.Minute},
		Digests:           []Digest{{Name: "daily", Schedule: daily, SkipEmpty: true}},
	}
}

// NeedsRestart lists the keys that differ in next and that only a restart applies.
func (c *Config) NeedsRestart(next *Config) []string {
	var keys []string
	for _, k := range []struct {
		key      string
		old, new any
	}{
		{"listen", c.Listen, next.Listen},
		{"slack.apiURL", c.Slack.APIURL, next.Slack.APIURL},
		{"store", c.Store, next.Store},
		{"log", c.Log, next.Log},
		{"clusters", c.Clusters, next.Clusters},
		{"namespaces", c.Namespaces, next.Namespaces},
		{"watchKinds", c.WatchKinds, next.WatchKinds},
		{"audit", c.Audit, next.Audit},
	} {
		if !reflect.DeepEqual(k.old, k.new) {
			keys = append(keys, k.key)
		}
	}
	return keys
}
