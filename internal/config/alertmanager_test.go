package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAlertmanagerAddressesAsPeopleCopyThem(t *testing.T) {
	for typed, want := range map[string]string{
		"http://am:9093/":                     "http://am:9093",
		"HTTP://AM:9093":                      "http://am:9093",
		"https://example.com/ops/am//":        "https://example.com/ops/am",
		"https://example.com/am/#/alerts":     "https://example.com/am",
		"http://[::1]:9093/api/v2/alerts":     "http://[::1]:9093",
		"https://ann:p%2Fw@d@example.com/am/": "https://ann:p%2Fw%40d@example.com/am",
	} {
		if got := mustLoad(t, fmt.Sprintf("alertmanager: {urls: %q}", typed)).Alertmanager.URLs; len(got) != 1 || got[0] != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}

func TestAlertmanagerRefusalsNameTheCauseAndNoPassword(t *testing.T) {
	for settings, want := range map[string]string{
		`urls: ["am:9093"]`:                                       "starts with https:// or http://",
		`urls: ["ann:hunter2@am"]`:                                "starts with https:// or http://",
		`urls: ["http://ann:hunter2/x@am"]`:                       "%2F",
		`urls: ["http://ann:12#hunter2@am"]`:                      "%23",
		`urls: ["http://am?token=hunter2"]`:                       "ALERTMANAGER_BEARER_TOKEN",
		`urls: ["http://am:99999"]`:                               "65535",
		`urls: "http://a,http://b"`:                               "go in a list",
		`urls: ["http://ann:hunter2@am", "http://am/"]`:           "http://am is listed twice",
		`urls: [` + strings.Repeat(`"http://am", `, 17) + `]`:     "the most is 16",
		`urls: ["https://am"], tls: {certFile: a.crt}`:            "both certFile and keyFile",
		`urls: ["http://am"], tls: {caFile: ca.crt}`:              "no effect",
		`urls: ["http://am"], match: ["severity=critcal"]`:        "the nearest is critical",
		`urls: ["http://am"], basicAuth: {password: "hunter2"}`:   `unknown key "basicAuth"`,
		`urls: ["http://am"], match: ["namespce=shop", "x=team"]`: "did you mean namespace",
	} {
		_, _, err := loadText("config.yaml", []byte("alertmanager: {"+settings+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want %q, got %v", settings, want, err)
		}
	}
}

func TestAMisplacedAddressIsQuotedWithoutItsPassword(t *testing.T) {
	address := "http://ann:hunter2" + strings.Repeat("x", 60) + "@am:9093"
	for _, text := range []string{"alertmanager: " + address, "alertmanager: {urls:" + address + "}"} {
		if _, _, err := loadText("config.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "http://am:9093") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestOneWayToLogInToAlertmanager(t *testing.T) {
	t.Setenv("ALERTMANAGER_PASSWORD", "hunter2")
	if _, err := LoadSecrets(); err == nil || !strings.Contains(err.Error(), "needed together") {
		t.Errorf("a password alone: %v", err)
	}
	t.Setenv("ALERTMANAGER_USERNAME", "ann")
	if s, err := LoadSecrets(); err != nil || s.AlertmanagerLogin.Password.Reveal() != "hunter2" {
		t.Errorf("a user and a password: %v", err)
	}
	t.Setenv("ALERTMANAGER_BEARER_TOKEN", "token")
	if _, err := LoadSecrets(); err == nil || !strings.Contains(err.Error(), "keep one") {
		t.Errorf("a token too: %v", err)
	}
}
