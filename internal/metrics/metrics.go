// Package metrics declares what the bot tells Prometheus about itself. Every
// label takes its values from the code or the config, never from a cluster.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Set is the metrics of one running bot.
type Set struct {
	Signals         *prometheus.CounterVec
	RuleErrors      *prometheus.CounterVec
	DiagnosisPanics *prometheus.CounterVec
	IncidentsOpened *prometheus.CounterVec
	IncidentsOpen   *prometheus.GaugeVec
	DeliveryLag     prometheus.Histogram
	Undelivered     prometheus.Gauge
	SlackErrors     *prometheus.CounterVec
	StoreErrors     prometheus.Counter
	Dropped         *prometheus.CounterVec
	CacheAge        *prometheus.GaugeVec
	Leader          prometheus.Gauge
	ConfigOK        prometheus.Gauge

	AlertmanagerSends, AlertmanagerErrors *prometheus.CounterVec

	registry *prometheus.Registry
	names    []string
}

// New registers all metrics in a registry of their own.
func New() *Set {
	s := &Set{registry: prometheus.NewRegistry()}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	s.Signals = s.counter("k8sdiag_signals_total", "Signals classified. A lasting condition counts once for each verdict.", "cluster", "signal", "verdict")
	s.RuleErrors = s.counter("k8sdiag_rule_errors_total", "Signals on which a rule failed at run time.", "cluster")
	s.DiagnosisPanics = s.counter("k8sdiag_diagnosis_panics_total", "Diagnoses that a bug cut short. Their alerts go out without a cause.", "cluster")
	s.IncidentsOpened = s.counter("k8sdiag_incidents_opened_total", "Incidents opened.", "cluster", "rule")
	s.IncidentsOpen = s.gauge("k8sdiag_incidents_open", "Open incidents, as the leader knows them.", "cluster", "severity")
	s.Undelivered = s.gauge("k8sdiag_incidents_undelivered", "Incidents that are due and not yet posted.").WithLabelValues()
	s.SlackErrors = s.counter("k8sdiag_slack_errors_total", "Failed calls to Slack.", "method", "class")
	s.AlertmanagerSends = s.counter("k8sdiag_alertmanager_sends_total", "Calls that an Alertmanager accepted.", "alertmanager")
	s.AlertmanagerErrors = s.counter("k8sdiag_alertmanager_errors_total", "Failed calls to an Alertmanager.", "alertmanager", "class")
	s.StoreErrors = s.counter("k8sdiag_store_errors_total", "Failed reads and writes of the store.").WithLabelValues()
	s.Dropped = s.counter("k8sdiag_dropped_total", "Input that was refused or dropped to stay within bounds.", "what")
	s.CacheAge = s.gauge("k8sdiag_cache_age_seconds", "How long Pods or Nodes have not been followed; 0 while the watches run.", "cluster")
	s.Leader = s.gauge("k8sdiag_leader", "1 on the replica that posts.").WithLabelValues()
	s.ConfigOK = s.gauge("k8sdiag_config_last_reload_successful", "0 while the config on disk is refused and the old one is in force.").WithLabelValues()
	s.ConfigOK.Set(1)

	const lag = "k8sdiag_delivery_lag_seconds"
	s.DeliveryLag = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: lag, Help: "Time from an incident being due to its post.",
		Buckets: []float64{.05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300},
	})
	s.register(lag, s.DeliveryLag)
	return s
}

// Names lists the bot's own metrics.
func (s *Set) Names() []string { return s.names }

// Handler serves /metrics.
func (s *Set) Handler() http.Handler {
	return promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{})
}

func (s *Set) counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	s.register(name, c)
	return c
}

func (s *Set) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	s.register(name, g)
	return g
}

func (s *Set) register(name string, c prometheus.Collector) {
	s.registry.MustRegister(c)
	s.names = append(s.names, name)
}
