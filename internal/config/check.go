package config

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8sdiag/internal/text/yamlfile"
)

const maxCrashLogLines = 200

var (
	namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	kindName      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9./-]*$`)
	secretKind    = regexp.MustCompile(`(?i)^(v1/)?secrets?(\.v1)?\.?$`)
)

// checker validates a Config that was just decoded from file, and fills in the defaults that depend on other keys.
type checker struct {
	file *yamlfile.File
	*Config
}

func (c checker) checkProcess() {
	f := c.file
	c.checkAddress(&c.Listen)
	if c.Store.Path == "" {
		f.Errorf(&c.Store.Path, "the path is empty")
	}
	if strings.EqualFold(c.Log.Level, "warning") {
		c.Log.Level = "warn"
	}
	yamlfile.OneOf(f, &c.Log.Level, "debug", "info", "warn", "error")
	yamlfile.OneOf(f, &c.Log.Format, "text", "json")
	if c.GroupWait > time.Hour {
		f.Errorf(&c.GroupWait, "every alert would wait that long; the most is 1h")
	}
	if c.CrashLogLines < 0 || c.CrashLogLines > maxCrashLogLines {
		f.Errorf(&c.CrashLogLines, "it must be from 0 to %d", maxCrashLogLines)
	}
	c.checkAudit()
}

func (c checker) checkAudit() {
	f, a := c.file, &c.Audit
	for _, path := range []*string{&a.CertFile, &a.KeyFile, &a.ClientCAFile} {
		c.resolve(path)
	}
	if a.MaxBodyBytes < 1<<10 || a.MaxBodyBytes > 1<<30 {
		f.Errorf(&a.MaxBodyBytes, "it must be from 1024 to %d (1 GiB)", 1<<30)
	}
	if a.Listen == "" {
		return
	}
	c.checkAddress(&a.Listen)
	if a.Listen == c.Listen && !strings.HasSuffix(a.Listen, ":0") {
		f.Errorf(&a.Listen, "%s is taken by listen; the webhook needs a port of its own", a.Listen)
	}
	if a.CertFile == "" || a.KeyFile == "" {
		f.Errorf(&a.Listen, "the webhook serves TLS only, and needs audit.certFile and audit.keyFile")
	}
}

func (c checker) checkClusters() {
	f := c.file
	names := map[string]bool{}
	for i := range c.Clusters {
		cluster := &c.Clusters[i]
		c.resolve(&cluster.Kubeconfig)
		cluster.Name = cmp.Or(cluster.Name, cluster.Context)
		if name := strings.ToLower(cluster.Name); name == "" {
			f.Errorf(cluster, "a cluster needs a name or a context")
		} else if names[name] {
			f.Errorf(cluster, "two clusters are called %q", cluster.Name)
		} else {
			names[name] = true
		}
	}
	for i := range c.Namespaces {
		if name := &c.Namespaces[i]; !namespaceName.MatchString(*name) {
			f.Errorf(name, "%q is not the name of a namespace; several go in a list, as in [shop, ml]", *name)
		}
	}
	for i := range c.WatchKinds {
		if kind := &c.WatchKinds[i]; secretKind.MatchString(*kind) {
			f.Errorf(kind, "Secrets are never watched")
		} else if !kindName.MatchString(*kind) {
			f.Errorf(kind, "%q is not a kind such as configmaps or certificates.cert-manager.io", *kind)
		}
	}
}

func (c checker) checkAddress(address *string) {
	_, port, err := net.SplitHostPort(*address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		c.file.Errorf(address, `%q is not an address such as 127.0.0.1:8080 or ":8080"`, *address)
	}
}

// checkURL does not repeat the value, which may hold a proxy's password.
func (c checker) checkURL(address *string) {
	if u, err := url.Parse(*address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.file.Errorf(address, "it is not an address that starts with https:// or http://")
	}
}

// resolve makes a path independent of the folder that the bot was started in.
func (c checker) resolve(path *string) {
	if rest, ok := strings.CutPrefix(*path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			*path = filepath.Join(home, rest)
			return
		}
	}
	if *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(filepath.Dir(c.file.Name), *path)
	}
}
