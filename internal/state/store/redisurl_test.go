package store

import (
	"fmt"
	"strings"
	"testing"
)

func TestRedisURLs(t *testing.T) {
	for url, want := range map[string]string{
		"redis:6380":                        "[redis:6380] db=0 login=: prefix=k8sdiag",
		"\tREDIS://redis\r\n":               "[redis:6379] db=0 login=: prefix=k8sdiag",
		"valkey://:p%40ss@[::1]/3?prefix=a": "[[::1]:6379] db=3 login=:p@ss prefix=a",
		"rediss://bot:p@ss@redis":           "[redis:6379] db=0 login=bot:p@ss prefix=k8sdiag tls",
		"unix:///run/redis.sock?db=2":       "[/run/redis.sock] db=2 login=: prefix=k8sdiag",
		"redis://a?addr=b:7000":             "[a:6379 b:7000] db=0 login=: prefix=k8sdiag cluster",
		"redis://a?cluster=true":            "[a:6379] db=0 login=: prefix=k8sdiag cluster",

		"redis://:data@a/1?addr=b&master_name=m&sentinel_password=s": "[a:26379 b:26379] db=1 login=:data prefix=k8sdiag sentinel=m,s",
	} {
		target, err := parseRedisURL(url)
		ok(t, err)
		o := target.options
		got := fmt.Sprintf("%v db=%d login=%s:%s prefix=%s", o.Addrs, o.DB, o.Username, o.Password, target.prefix)
		switch {
		case o.TLSConfig != nil:
			got += " tls"
		case o.IsClusterMode:
			got += " cluster"
		case o.MasterName != "":
			got += " sentinel=" + o.MasterName + "," + o.SentinelPassword
		}
		if got != want {
			t.Errorf("%q:\n got %s\nwant %s", url, got, want)
		}
	}
}

func TestABadRedisURLIsRefusedWithoutItsPassword(t *testing.T) {
	for url, cause := range map[string]string{
		"redis://:hunter2%zz@host":                "percent-encode",
		"redis://hunter2:123/x@host":              "percent-encode",
		"redis://hunter2?x@host":                  "percent-encode",
		"redis://hunter2#x@host":                  "percent-encode",
		"http://:hunter2@host":                    "want redis://",
		"redis://:hunter2@":                       "one host",
		"redis://:hunter2@a,b:6379":               "addr=",
		"redis://host/hunter2":                    "must be a number",
		"redis://host?hunter2":                    "unknown parameter",
		"redis://:hunter2@a/1?addr=b":             "only database 0",
		"redis://:hunter2@a?ca_file=ca.crt":       "rediss://",
		"rediss://:hunter2@a?ca_file=missing.crt": "missing.crt",
		"rediss://:hunter2@a?ca_file=store.go":    "no PEM certificate",
		"redis://a?master_name=m&cluster=true":    "cannot go with",
		"redis://a?prefix=}":                      "braces",
	} {
		_, err := parseRedisURL(url)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, cause)
		}
	}
}
