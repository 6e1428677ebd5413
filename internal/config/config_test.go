package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, _, err := loadText("config.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// settings prints a config without what differs from one load to the next.
func settings(c *Config) string {
	plain := *c
	plain.Rules, plain.source = nil, source{}
	text := fmt.Sprintf("%+v", plain)
	for _, r := range c.Rules.Rules() {
		text += fmt.Sprintln(r.ID, r.When, r.For, r.Severity)
	}
	return text
}

func example(t *testing.T) (asShipped, uncommented string) {
	data, err := os.ReadFile("../../config.example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data), regexp.MustCompile(`(?m)^#(  )`).ReplaceAllString(string(data), "$1")
}

func TestTheExampleHasTheDefaultsAndEveryKey(t *testing.T) {
	asShipped, uncommented := example(t)
	if got, want := settings(mustLoad(t, asShipped)), settings(mustLoad(t, "")); got != want {
		t.Errorf("the example gives\n%s\nand the defaults are\n%s", got, want)
	}
	mustLoad(t, uncommented)
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		if typ.Kind() == reflect.Slice {
			check(typ.Elem())
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		for field := range typ.Fields() {
			if key := field.Tag.Get("yaml"); key != "" {
				if check(field.Type); !regexp.MustCompile(`(?m)^[ -]*` + key + ":").MatchString(uncommented) {
					t.Errorf("the example lacks the key %s of %s", key, typ)
				}
			}
		}
	}
	check(reflect.TypeFor[Config]())
}

func TestConfigsAsPeopleSaveThem(t *testing.T) {
	_, clean := example(t)
	for form, text := range map[string]string{
		"CRLF and a BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"documents":      "---\n" + strings.Replace(clean, "\nstorm:", "\n---\nstorm:", 1) + "---\n",
		"letter case":    strings.NewReplacer("level: info", "level: INFO", "severity: critical", "severity: Critical").Replace(clean),
		"smart quotes":   strings.Replace(clean, `== "payments"`, `== “payments”`, 1),
	} {
		if got := strings.NewReplacer("“", `"`, "”", `"`).Replace(settings(mustLoad(t, text))); got != settings(mustLoad(t, clean)) {
			t.Errorf("%s gives\n%s", form, got)
		}
	}
}

func TestRefusalsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"groupWiat: 5s":        `1:1: .*"groupWiat".*groupWait`,
		"groupWait: 5 parsecs": `1:12: groupWait.*5 parsecs`,
		"routes:\n- links:\n  - text: Logs\n    url: https://x/?q={{ .namspace }}":        `4:27: routes\[0\].links\[0\].url: .*did you mean namespace`,
		"routes: [{links: [{text: Logs}]}]":                                               `1:19: .*needs a text and a url`,
		"routes: [{links: [{text: '{{pod}}', url: 'https://x'}]}]":                        `1:26: .*only the url`,
		"routes: [{links: [{url: 'https://x', text: " + strings.Repeat("长", 76) + "}]}]":  `1:44: .*75 characters`,
		"routes: [{links: [" + strings.Repeat("{text: a, url: 'https://x'},", 11) + "]}]": `1:18: .*up to 10 links`,
		"groupWait: 15":                                                     `1:12: groupWait`,
		"slack:\n  channel: #alerts":                                        `2:\d+: slack.channel`,
		"groupWait: 1s\ngroupWait: 2s":                                      `2:1: .*groupWait`,
		"watchKinds: [secrets]":                                             `1:14: .*never watched`,
		`digests: [{schedule: CRON_TZ=UTC}]`:                                `1:22: digests\[0\].schedule.*CRON_TZ=UTC`,
		`digests: [{schedule: 0 0 30 2 *}]`:                                 `1:22: .*0 0 30 2 \*.*never`,
		"routes: [{match: rule=pod-pendng, channel: a}]":                    `1:18: .*pod-pending`,
		"rules:\n- id: pod-pending\n  when: namspace == 'x'":                `3:9: .*namspace.*did you mean namespace`,
		"rules:\n- id: pod-pending\n  when: age > duration(\"1x\")":         `3:\d+: .*1x`,
		"whitelist: [{kind: Node, writer: x, paths: [spec.unschedulable]}]": `1:13: .*spec.unschedulable`,
	} {
		if _, _, err := loadText("c.yaml", []byte(text)); err == nil || !regexp.MustCompile("c.yaml:"+want).MatchString(err.Error()) {
			t.Errorf("%s\ngives %v, want %s", text, err, want)
		}
	}
}

func TestReloadOnASymlinkSwapAndOnHangup(t *testing.T) {
	dir, version := t.TempDir(), 0
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	// As the kubelet updates a ConfigMap's volume.
	publish := func(text string) {
		version++
		folder := fmt.Sprint("..v", version)
		must(os.Mkdir(filepath.Join(dir, folder), 0o700))
		must(os.WriteFile(filepath.Join(dir, folder, "config.yaml"), []byte(text), 0o600))
		must(os.Symlink(folder, filepath.Join(dir, "..new")))
		must(os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
	}
	publish("groupWait: 1s")
	must(os.Symlink("..data/config.yaml", filepath.Join(dir, "config.yaml")))
	loaded, err := Load(filepath.Join(dir, "config.yaml"))
	must(err)
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		hangup, heard := make(chan os.Signal), make(chan string, 10)
		go watch(ctx, loaded.source, hangup, func(c *Config, err error) {
			if err != nil {
				heard <- "refused"
			} else {
				heard <- c.GroupWait.String()
			}
		})
		for _, text := range []string{"groupWait: 2s", "groupWait: soon", "groupWait: 3s"} {
			publish(text)
			time.Sleep(time.Minute + time.Second/2)
		}
		hangup <- os.Interrupt
		synctest.Wait()
		stop()
		var got []string
		for len(heard) > 0 {
			got = append(got, <-heard)
		}
		if fmt.Sprint(got) != "[2s refused 3s 3s]" {
			t.Errorf("heard %v", got)
		}
	})
}

func TestSecretsAreReadFromFilesAndNeverPrinted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("\ufeffxoxb-hunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLACK_BOT_TOKEN", "")
	t.Setenv("SLACK_BOT_TOKEN_FILE", file)
	t.Setenv("SLACK_APP_TOKEN", "xoxb-hunter2")
	s, err := LoadSecrets()
	if s.SlackBotToken.Reveal() != "xoxb-hunter2" || err == nil || strings.Contains(fmt.Sprintf("%v %+v %#v", err, s, s), "hunter2") {
		t.Errorf("%+v, %v", s, err)
	}
}
