package model

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func keptOf(c corev1.Container) string {
	var kept []string
	for _, a := range NewPodSpec(&corev1.PodSpec{Containers: []corev1.Container{c}}).Addresses {
		kept = append(kept, fmt.Sprint(a.Host, ":", a.Port))
	}
	return strings.Join(kept, " ")
}

func TestOnlyHostsAndPortsAreKeptOfEnv(t *testing.T) {
	for env, want := range map[string]string{
		"CACHE_ADDR=cache:6379":                        "cache:6379",
		"DB_HOST=db\nDB_PORT=5433":                     "db:5433",
		"PORT=8080\nLISTEN_ADDR=:9090":                 ":8080 :9090",
		"API_URL=http://api.shop.svc.cluster.local/v1": "api.shop.svc.cluster.local:0",
		"USER_SERVICE_ADDR=dns:///users:50051":         "users:50051",
		"KAFKA_BROKERS=k-0.k:9092,k-1.k:9092":          "k-0.k:9092 k-1.k:9092",
		"DB_URL=postgres://ann:hunter2@db:5432/orders": "db:5432",
		"DB_URL=postgres://$(USER):$(PASS)@db/orders":  "db:0",
		"spring.datasource.url=jdbc:mysql://db:3306/a": "db:3306",
		"DB_DSN=ann:hun/ter:2@tcp(db:3306)/orders":     "db:3306",
		"CACHE_ADDR=cache:6379,password=hun,ter:2":     "cache:6379",

		"DB_PASSWORD=hunter:2":                          "",
		"DB_PASSWORD_HOST=hunter2":                      "",
		"BASIC_AUTH=ann:1234":                           "",
		"API_TOKEN=http://hunter2":                      "",
		"FROM_ADDRESS=ann":                              "",
		"DB_USER=ann":                                   "",
		"PIN=1234\nPASSPORT=1234\nSUPPORT=1234":         "",
		"HOOK_URL=hunter2":                              "",
		"DB_HOST=ann hunter2":                           "",
		"DB_ADDR=ann:1234@db":                           "",
		"DB_URL=postgres://ann:1234/5@db:5432/orders":   "",
		"DB_URL=postgres://ann:12#34@db/orders":         "",
		"DB_URL=postgres://ann:hun@ter:2/x@db/orders":   "",
		"DB_URL=postgres://ann:hun@ter":                 "",
		"DB_URL=postgres://ann:1234%40db/orders":        "",
		"DB_URL=postgres://ann:$(REST)":                 "",
		"DB_URL=sqlserver://db:1433;password=hun@ter:2": "",
		"API_URL=http://api/login?as=ann@hunter:2":      "",
		"KEY_URL=vault://hunter2":                       "",
		"DB_URL=sqlite:///orders":                       "",
		"HOOK_URL=https://hunter2.hooks.example.com/a":  "",
		"DB_HOST=localhost\nCACHE_HOST=10.0.0.1":        "",
		"DB_ADDR=db:99999":                              "",
		"PUBLIC_URL=http://shop":                        "",
	} {
		var c corev1.Container
		for line := range strings.SplitSeq(env, "\n") {
			name, value, _ := strings.Cut(line, "=")
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		}
		if got := keptOf(c); got != want {
			t.Errorf("of %q, %q is kept; want %q", env, got, want)
		}
	}
}

func TestOnlyPortsAreKeptOfArguments(t *testing.T) {
	args := []string{"--port", "80", "--metrics-bind-address=:8443", "--pin=1234", "--passport=1234", "--db=ann:1234"}
	if got := keptOf(corev1.Container{Args: args}); got != ":80 :8443" {
		t.Errorf("%q is kept", got)
	}
}
