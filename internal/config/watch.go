package config

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"k8sdiag/internal/text/yamlfile"
	"k8sdiag/rules"
)

// Polling compares contents, so it sees a ConfigMap's symlink swap, an editor's rename and a network mount alike.
const pollEvery = time.Second

// source is what one load read: the config file first, then the rule files that the patterns named.
type source struct {
	path     string
	patterns []string
	files    []rules.File
}

// reread leaves out what cannot be read: that is a change too, and loading will say why.
func (s source) reread() source {
	now := source{path: s.path, patterns: s.patterns}
	data, err := yamlfile.Read(s.path)
	if err != nil {
		return now
	}
	now.files = []rules.File{{Name: s.path, Data: data}}
	for _, pattern := range s.patterns {
		files, _ := ReadRuleFiles(pattern, now.files)
		now.files = append(now.files, files...)
	}
	return now
}

func (s source) same(other source) bool {
	return slices.EqualFunc(s.files, other.files, func(a, b rules.File) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) })
}

// Watch loads the files of a Config again on SIGHUP, and when they differ from
// what was loaded, until ctx ends. onChange gets the new Config, or else the
// error, once for each change.
func Watch(ctx context.Context, loaded *Config, onChange func(*Config, error)) {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)
	watch(ctx, loaded.source, hangup, onChange)
}

func watch(ctx context.Context, loaded source, hangup <-chan os.Signal, onChange func(*Config, error)) {
	// A pipe reads as empty the second time, which would bring back every default.
	info, err := os.Stat(loaded.path)
	pipe := err == nil && !info.Mode().IsRegular()
	var poll <-chan time.Time
	if loaded.path != "" && !pipe {
		poll = time.Tick(pollEvery)
	}
	for seen := loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-hangup:
			if pipe {
				onChange(nil, fmt.Errorf("%s is not a regular file, and cannot be read again", loaded.path))
				continue
			}
		case <-poll:
			// A file that is being written may be valid and incomplete, so it must stay the same for one poll.
			before := seen
			if seen = loaded.reread(); seen.same(loaded) || !seen.same(before) {
				continue
			}
		}
		var next *Config
		next, loaded, err = load(loaded.path)
		onChange(next, err)
	}
}
