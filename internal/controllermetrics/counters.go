// Package controllermetrics reads how often a controller-runtime controller ran, from its Prometheus metrics.
package controllermetrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	maxPage     = 16 << 20
	readTimeout = 10 * time.Second
)

// Reading holds the counters of each controller of one process, by the controller's name.
type Reading map[string]*kube.ControllerCounters

// Read fetches a metrics page. An address without a scheme is taken for http, and one without a path for /metrics.
func Read(ctx context.Context, address string) (Reading, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	page, err := url.Parse(address)
	if err != nil || page.Host == "" || page.Scheme != "http" && page.Scheme != "https" {
		return nil, errors.New("--metrics needs a URL such as http://127.0.0.1:8080/metrics")
	}
	page.Path = cmp.Or(strings.TrimSuffix(page.Path, "/"), "/metrics")
	reading, err := fetch(ctx, page)
	if err != nil {
		// The rest of a URL may hold credentials.
		var whole *url.Error
		if errors.As(err, &whole) {
			err = whole.Err
		}
		return nil, fmt.Errorf("reading the metrics at %s%s: %w", page.Host, page.Path, err)
	}
	return reading, nil
}

func fetch(ctx context.Context, page *url.URL) (Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("it answered %d, and k8sdiag sends it no token: serve the metrics on a local port without one", response.StatusCode)
	default:
		return nil, fmt.Errorf("it answered %d", response.StatusCode)
	}
	body := &io.LimitedReader{R: response.Body, N: maxPage}
	reading, err := parse(body)
	if body.N == 0 {
		return nil, fmt.Errorf("the page is over the limit of %d MiB", maxPage>>20)
	}
	return reading, err
}

func parse(page io.Reader) (Reading, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(page)
	if err != nil {
		return nil, fmt.Errorf("it is not Prometheus text: %w", err)
	}
	reading := Reading{}
	for _, family := range []string{"controller_runtime_reconcile_total", "workqueue_adds_total", "workqueue_retries_total"} {
		for _, metric := range families[family].GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			name, value := cmp.Or(labels["controller"], labels["name"]), int(metric.GetCounter().GetValue()+metric.GetUntyped().GetValue())
			switch c := reading[name]; {
			case family == "controller_runtime_reconcile_total":
				reading.addReconciles(name, labels["result"], value)
			case c == nil:
			case family == "workqueue_adds_total":
				c.Adds += value
			default:
				c.Retries += value
			}
		}
	}
	if len(reading) == 0 {
		return nil, errors.New("it has no controller_runtime_reconcile_total: is this the controller's metrics port, and is it the leader?")
	}
	return reading, nil
}

func (r Reading) addReconciles(name, result string, count int) {
	c := cmp.Or(r[name], &kube.ControllerCounters{Controller: name})
	r[name] = c
	c.Reconciles += count
	switch result {
	case "error":
		c.Errors += count
	case "requeue":
		c.Requeues += count
	case "requeue_after":
		c.RequeuesAfter += count
	}
}

// Controller finds the one with that name or, if the name is empty, the one for the kind.
func (r Reading) Controller(name string, kind kube.Kind) (string, error) {
	all := slices.Sorted(maps.Keys(r))
	want := strings.ToLower(cmp.Or(name, string(kind)))
	for _, known := range all {
		// controller-runtime names a controller for its kind unless told otherwise.
		if lower := strings.ToLower(known); lower == want || name == "" && (len(all) == 1 || strings.Trim(strings.TrimSuffix(lower, "controller"), "-_") == want) {
			return known, nil
		}
	}
	return "", fmt.Errorf("the metrics have no controller %q; name one of %s with --controller", want, words.List(all, 10))
}

// Since gives by how much a controller's counters rose after an earlier reading.
func (r Reading) Since(earlier Reading, controller string) (*kube.ControllerCounters, error) {
	now, was := r[controller], cmp.Or(earlier[controller], &kube.ControllerCounters{})
	if now == nil || now.Reconciles < was.Reconciles || now.Adds < was.Adds {
		return nil, errors.New("they fell, so the controller restarted meanwhile")
	}
	return &kube.ControllerCounters{
		Controller: controller, Reconciles: now.Reconciles - was.Reconciles, Errors: now.Errors - was.Errors,
		Requeues: now.Requeues - was.Requeues, RequeuesAfter: now.RequeuesAfter - was.RequeuesAfter,
		Adds: now.Adds - was.Adds, Retries: now.Retries - was.Retries,
	}, nil
}
