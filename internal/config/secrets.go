package config

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/yamlfile"
)

// Secret is text that prints as [redacted], however it is logged, formatted or marshalled.
type Secret struct {
	// A pointer, because fmt calls no method on a Secret in an unexported field, and prints an address instead.
	value *secretValue
}

// rereadAfter is how old the text of a secret's file may be.
const rereadAfter = 5 * time.Second

type secretValue struct {
	// reread is nil unless the secret came from a file.
	reread func() (string, error)

	mu   sync.Mutex
	text string
	read time.Time
}

// NewSecret wraps text. Empty text gives the zero Secret.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&secretValue{text: text}}
}

// IsBearer reports, in constant time, whether the two parts of an Authorization header show the secret. One that is not set admits nobody.
func (s Secret) IsBearer(scheme, token string) bool {
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.Reveal()))
	return s.IsSet() && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// Reveal returns the text, or "" if the secret is not set. One from a file follows that file,
// and keeps its last text while the file is missing, empty or refused, as it may be in the middle of a rotation.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	v := s.value
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.reread != nil && time.Since(v.read) >= rereadAfter {
		if text, err := v.reread(); err == nil && text != "" {
			v.text = text
		}
		v.read = time.Now()
	}
	return v.text
}

// IsSet reports whether there is a secret.
func (s Secret) IsSet() bool { return s.value != nil }

func (s Secret) String() string {
	if s.value == nil {
		return ""
	}
	return "[redacted]"
}

// MarshalText redacts in JSON and in logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Secrets are never read from the config file.
type Secrets struct {
	SlackBotToken, SlackAppToken, SlackSigningSecret, RedisURL, AuditToken, AlertmanagerToken Secret

	AlertmanagerLogin AlertmanagerLogin
}

// Slack reveals the three secrets of the Slack app.
func (s Secrets) Slack() (botToken, appToken, signingSecret string) {
	return s.SlackBotToken.Reveal(), s.SlackAppToken.Reveal(), s.SlackSigningSecret.Reveal()
}

// LoadSecrets reads each secret from its environment variable, or from the file that NAME_FILE names.
func LoadSecrets() (Secrets, error) {
	var errs []error
	read := func(name string) Secret {
		text, err := readSecret(name)
		errs = append(errs, err)
		secret := NewSecret(text)
		// A pipe, such as that of a shell's <(…), can be read only once.
		if file, err := os.Stat(os.Getenv(name + "_FILE")); err == nil && file.Mode().IsRegular() && secret.IsSet() {
			secret.value.read, secret.value.reread = time.Now(), func() (string, error) { return readSecret(name) }
		}
		return secret
	}
	s := Secrets{
		SlackBotToken:      read("SLACK_BOT_TOKEN"),
		SlackAppToken:      read("SLACK_APP_TOKEN"),
		SlackSigningSecret: read("SLACK_SIGNING_SECRET"),
		AlertmanagerToken:  read("ALERTMANAGER_TOKEN"),
		RedisURL:           read("REDIS_URL"),
		AuditToken:         read("AUDIT_TOKEN"),
	}
	login, err := readAlertmanagerLogin(read)
	s.AlertmanagerLogin = login
	return s, errors.Join(append(errs, err)...)
}

func readSecret(name string) (string, error) {
	text, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path != "" {
		if text != "" {
			return "", fmt.Errorf("both %s and %s_FILE are set; keep one", name, name)
		}
		data, err := yamlfile.Read(path)
		if err == nil {
			data, err = io.ReadAll(textfile.NewReader(bytes.NewReader(data)))
		}
		// The path is left out: somebody may have put the secret there by mistake.
		if withPath := (*fs.PathError)(nil); errors.As(err, &withPath) {
			err = withPath.Err
		}
		if err != nil {
			return "", fmt.Errorf("reading the file that %s_FILE names: %w", name, err)
		}
		if text = string(data); strings.TrimSpace(text) == "" {
			return "", fmt.Errorf("the file that %s_FILE names is empty", name)
		}
	}
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%s has several lines; it must hold the value alone", name)
	}
	// docker run --env-file keeps quotes.
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		text = text[1 : len(text)-1]
	}
	switch {
	case name == "SLACK_BOT_TOKEN" && strings.HasPrefix(text, "xapp-"):
		return text, errors.New("SLACK_BOT_TOKEN holds an app-level token (xapp-…); it needs the bot token (xoxb-…)")
	case name == "SLACK_APP_TOKEN" && strings.HasPrefix(text, "xoxb-"):
		return text, errors.New("SLACK_APP_TOKEN holds a bot token (xoxb-…); it needs the app-level token (xapp-…)")
	}
	return text, nil
}
